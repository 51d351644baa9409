// A photo with its leaves, to pan, zoom and draw on. Positions are photo pixels from the top left corner.
const DRAG_PX = 4;
const CLOSE_PX = 10;
const MOST_PX_PER_PIXEL = 12;
const NUMBERED_AREA_PX = 900; // On the screen. A number would cover too much of a smaller leaf.

export default {
  template: `
    <div class="canvas" :class="[gesture, { busy }]">
      <svg ref="svg" :viewBox="viewBox" role="application" aria-label="The photo and its leaves"
           @pointerdown="press" @pointermove="move" @pointerup="release" @pointercancel="drag = null"
           @dblclick="finish" @wheel.prevent="scroll" @contextmenu.prevent>
        <image :href="source" :width="width" :height="height" preserveAspectRatio="none" />
        <g v-show="outlined">
          <polygon v-for="mark in marks" class="mark" :points="mark.join(' ')" />
          <path v-for="leaf in leaves" class="leaf" :d="leaf.path" :data-leaf="leaf.number"
                transform="translate(.5 .5)" :class="classes(leaf)" />
          <g v-for="leaf in numbered" class="number" :class="classes(leaf)" :data-leaf="leaf.number"
             :transform="'translate(' + leaf.centre + ') scale(' + unit + ')'">
            <circle :r="leaf.number < 100 ? 10 : 13" /><text>{{ leaf.number }}</text>
          </g>
        </g>
        <polyline class="ruler" :points="ruler.join(' ')" />
        <circle v-for="[x, y] in ruler" class="ruler" :cx="x" :cy="y" :r="4 * unit" />
        <polyline v-if="points.length" class="stroke" :points="[...points, pointer].join(' ')" />
        <circle v-for="[x, y] in points.slice(0, 1)" class="stroke" :cx="x" :cy="y" :r="5 * unit" />
      </svg>
      <q-btn-group unelevated class="zoom">
        <q-btn dense :icon="outlined ? 'visibility' : 'visibility_off'" title="Show or hide the outlines"
               @click="outlined = !outlined" />
        <q-btn dense icon="remove" title="Zoom out" @click="zoomBy(1 / 1.6, centre)" />
        <q-btn dense icon="add" title="Zoom in" @click="zoomBy(1.6, centre)" />
        <q-btn dense icon="fit_screen" title="Show the whole photo" @click="zoomBy(0, centre)" />
      </q-btn-group>
    </div>`,
  props: {
    source: String,
    width: Number,
    height: Number,
    leaves: Array,
    marks: Array,
    ruler: Array,
    selected: Number,
    busy: Boolean,
    gesture: String, // pick, point, area or line
  },
  emits: ["pick", "point", "stroke"],
  data() {
    const centre = [this.width / 2, this.height / 2];
    return { box: [1, 1], zoom: 1, centre, points: [], pointer: centre, drag: null, outlined: true };
  },
  computed: {
    unit() {
      // Photo pixels per screen pixel. The margin leaves room to draw around leaves at the frame.
      return (1.06 * Math.max(this.width / this.box[0], this.height / this.box[1])) / this.zoom;
    },
    viewBox() {
      const size = this.box.map((side) => side * this.unit);
      return [...this.centre.map((middle, axis) => middle - size[axis] / 2), ...size].join(" ");
    },
    numbered() {
      return this.leaves.filter((leaf) => leaf.area >= NUMBERED_AREA_PX * this.unit ** 2);
    },
    draws() {
      return this.gesture === "area" || this.gesture === "line";
    },
  },
  watch: {
    gesture() {
      this.points = [];
    },
  },
  mounted() {
    this.sizer = new ResizeObserver(([{ contentRect }]) => {
      this.box = [contentRect.width || 1, contentRect.height || 1];
    });
    this.sizer.observe(this.$el);
    window.addEventListener("keydown", this.key);
  },
  unmounted() {
    this.sizer.disconnect();
    window.removeEventListener("keydown", this.key);
  },
  methods: {
    classes(leaf) {
      return { flagged: leaf.flagged, selected: leaf.number === this.selected };
    },
    place(event) {
      const toPhoto = this.$refs.svg.getScreenCTM().inverse();
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPhoto);
      return [x, y];
    },
    apart(one, other) {
      return Math.hypot(one[0] - other[0], one[1] - other[1]) / this.unit;
    },
    centreOn([x, y]) {
      this.centre = [Math.min(Math.max(x, 0), this.width), Math.min(Math.max(y, 0), this.height)];
    },
    zoomBy(factor, fixed) {
      const before = this.zoom;
      this.zoom = Math.max(1, before * Math.min(factor, this.unit * MOST_PX_PER_PIXEL));
      const moved = fixed.map((value, axis) => value + ((this.centre[axis] - value) * before) / this.zoom);
      this.centreOn(this.zoom === 1 ? [this.width / 2, this.height / 2] : moved);
    },
    scroll(event) {
      this.zoomBy(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 400)), this.place(event));
    },
    reveal(number) {
      if (this.zoom > 1) this.centreOn(this.leaves[number - 1].centre);
    },
    press(event) {
      this.pointer = this.place(event);
      const leaf = Number(event.target.closest("[data-leaf]")?.dataset.leaf ?? 0);
      const pans = event.button !== 0 || event.shiftKey || !this.draws;
      this.drag = { start: this.pointer, leaf, pans, moved: false, isFirst: !this.points.length };
      this.$refs.svg.setPointerCapture(event.pointerId);
    },
    move(event) {
      const here = (this.pointer = this.place(event));
      const drag = this.drag;
      if (!drag || !(drag.moved ||= this.apart(here, drag.start) > DRAG_PX)) return;
      if (drag.pans) {
        this.centreOn(this.centre.map((middle, axis) => middle + drag.start[axis] - here[axis]));
      } else if (!this.points.length) {
        this.points.push(drag.start, here);
      } else if (this.apart(here, this.points.at(-1)) > 2) {
        this.points.push(here);
      }
    },
    release(event) {
      const drag = this.drag;
      this.drag = null;
      if (!drag || event.button !== 0 || (drag.pans && drag.moved)) return;
      const here = this.place(event);
      if (this.gesture === "point") this.$emit("point", here);
      else if (this.gesture === "pick") this.$emit("pick", drag.leaf);
      else this.extend(here, drag);
    },
    extend(here, drag) {
      const closes = this.points.length > 2 && this.apart(here, this.points[0]) < CLOSE_PX;
      if (!this.points.length || this.apart(here, this.points.at(-1)) > 0) this.points.push(here);
      const isLong = this.apart(here, this.points[0]) > CLOSE_PX || this.points.length > 8;
      if (closes || (isLong && (this.gesture === "line" || (drag.moved && drag.isFirst)))) this.finish();
    },
    finish() {
      if (this.points.length > 1) this.$emit("stroke", this.points);
      this.points = [];
    },
    key(event) {
      if (event.key === "Escape") this.points = [];
      if (event.key === "Enter" && this.points.length) {
        event.preventDefault();
        this.finish();
      }
    },
  },
};
