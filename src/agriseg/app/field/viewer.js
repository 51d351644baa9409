// Leaflet on the mosaic's own pixels: a latitude is a row, a longitude a column, and zoom 0 is full size.
import { leaflet as L } from "nicegui-leaflet";

const TILE_PX = 256;
const SNAP_PX = 9; // A click this near a corner is on it.
const DRAG_PX = 6; // A press that moves further draws freehand.
const CROWD = 500; // More shapes than this get thin lines, or they would hide the field.

export default {
  template: `
    <div class="viewer" :class="'tool-' + (tool || 'move')">
      <div ref="map" class="map"></div>
      <div v-if="scale" class="scale" :style="{ width: scale.px + 'px' }">{{ scale.text }}</div>
    </div>`,
  props: {
    resourcePath: String,
    name: String,
    width: Number,
    height: Number,
    pixelM: Array, // A pixel's height and width on the ground, if they are known.
    imagery: String,
    classes: String,
    picture: String,
    shapes: String, // JSON.
    tool: String,
    colour: String,
  },
  data: () => ({ scale: null }),

  mounted() {
    const style = Object.assign(document.createElement("link"), { rel: "stylesheet", onload: this.start });
    style.href = `${this.resourcePath}/leaflet/leaflet.css`;
    document.head.append(style);
  },

  methods: {
    start() {
      // In a mosaic in degrees, pixels are taller than wide.
      this.tileHeight = Math.round(TILE_PX * (this.pixelM ? this.pixelM[0] / this.pixelM[1] : 1));
      const transformation = new L.Transformation(1, 0, this.tileHeight / TILE_PX, 0);
      this.bounds = L.latLngBounds([0, 0], [this.height, this.width]);
      this.coarsest = Math.min(0, -Math.floor(Math.log2(Math.max(this.width, this.height) / TILE_PX)));
      this.map = L.map(this.$refs.map, {
        crs: { ...L.CRS.Simple, transformation },
        minZoom: this.coarsest - 1,
        maxZoom: 4,
        zoomSnap: 0.25,
        maxBounds: this.bounds.pad(1),
        attributionControl: false,
        preferCanvas: true,
      });
      this.layers = {};
      this.sketch = L.polygon([], { interactive: false, weight: 2, dashArray: "5 5", fillOpacity: 0.15 });
      this.dots = L.layerGroup();
      this.map.on("moveend", this.moved);
      const kept = JSON.parse(sessionStorage.getItem(`view:${this.name}`));
      kept ? this.map.setView(kept.centre, kept.zoom) : this.fit();
      this.map.addLayer(this.sketch).addLayer(this.dots);

      const follow = (name, show) => this.$watch(name, show, { immediate: true });
      follow("imagery", (url) => this.put("imagery", url && this.tiles(url, { zIndex: 1 })));
      follow("classes", (url) => this.put("classes", url && this.tiles(url, { zIndex: 2, className: "classes" })));
      follow("picture", (uri) => this.put("picture", uri && L.imageOverlay(uri, this.bounds)));
      follow("shapes", (text) => this.put("shapes", L.layerGroup(JSON.parse(text).map(this.shape))));
      follow(() => `${this.tool} ${this.colour}`, this.pickUp);
      this.listen();
    },

    fit() {
      this.map.fitBounds(this.bounds, { padding: [16, 16], animate: false });
    },

    moved() {
      const view = { centre: this.map.getCenter(), zoom: this.map.getZoom() };
      sessionStorage.setItem(`view:${this.name}`, JSON.stringify(view));
      if (!this.pixelM) return;
      const perPx = this.pixelM[1] / 2 ** view.zoom;
      const decade = 10 ** Math.floor(Math.log10(120 * perPx));
      const metres = decade * [5, 2, 1].find((times) => times * decade <= 120.01 * perPx);
      const text = metres < 1 ? `${+(100 * metres).toPrecision(1)} cm` : `${metres} m`;
      this.scale = { px: metres / perPx, text };
    },

    put(name, layer) {
      this.layers[name]?.remove();
      this.layers[name] = layer ? layer.addTo(this.map) : null;
    },

    tiles(url, options) {
      const zooms = { minZoom: -Infinity, minNativeZoom: this.coarsest, maxNativeZoom: 0 };
      const tileSize = L.point(TILE_PX, this.tileHeight);
      return L.tileLayer(url, { ...zooms, ...options, tileSize, bounds: this.bounds, updateWhenZooming: false });
    },

    shape({ geojson, colour, fill, label }, _, all) {
      const layer = (look) => L.GeoJSON.geometryToLayer(JSON.parse(geojson), look);
      const polygon = layer({ color: colour, weight: all.length > CROWD ? 1 : 2, fillOpacity: fill });
      const text = () => Object.assign(document.createElement("span"), { textContent: label }); // Never markup.
      if (label) polygon.bindTooltip(text, { sticky: true });
      if (!fill) return polygon;
      // Without a rim, a green outline is lost on a green plant.
      return L.layerGroup([layer({ color: "#fff", weight: 5, fill: false, interactive: false }), polygon]);
    },

    // While outlining, the left button draws and the others move the map.
    pickUp() {
      this.map.dragging[this.tool === "outline" ? "disable" : "enable"]();
      this.map.doubleClickZoom[this.tool ? "disable" : "enable"]();
      this.sketch.setStyle({ color: this.colour });
      this.setPoints([]);
    },

    listen() {
      const area = this.$refs.map;
      area.addEventListener("pointerdown", this.press);
      area.addEventListener("contextmenu", (event) => event.preventDefault());
      window.addEventListener("pointermove", this.move);
      window.addEventListener("pointerup", this.release);
      window.addEventListener("keydown", ({ key }) => {
        if (key === "Escape") this.setPoints([]);
        if (key === "Enter" && this.tool === "outline") this.finish();
      });
      new ResizeObserver(() => this.map.invalidateSize()).observe(area);
    },

    press(event) {
      if (event.target.closest(".leaflet-control")) return;
      this.pressed = { start: event, last: event, dragged: false };
    },

    move(event) {
      const { pressed } = this;
      const place = this.map.mouseEventToLatLng(event);
      if (this.points.length) this.sketch.setLatLngs([...this.points, place]);
      if (!pressed) return;
      const { start, last } = pressed;
      const wasDragged = pressed.dragged;
      pressed.dragged ||= Math.hypot(event.x - start.x, event.y - start.y) > DRAG_PX;
      pressed.last = event;
      if (start.button === 2 || (start.button === 1 && this.tool === "outline")) {
        this.map.panBy([last.x - event.x, last.y - event.y], { animate: false });
      } else if (pressed.dragged && this.tool === "outline") {
        if (!wasDragged) this.points.push(this.map.mouseEventToLatLng(start));
        this.points.push(place);
      }
    },

    release(event) {
      const { pressed } = this;
      this.pressed = null;
      if (pressed?.start.button !== 0 || !this.tool) return;
      const place = this.map.mouseEventToLatLng(event);
      if (pressed.dragged) {
        if (this.tool === "outline") this.finish();
      } else if (this.tool === "erase") {
        this.$emit("erase", { points: [[place.lng, place.lat]] });
      } else {
        this.click(place);
      }
    },

    click(place) {
      const onScreen = (point) => this.map.latLngToContainerPoint(point);
      const isOn = (point) => point && onScreen(point).distanceTo(onScreen(place)) < SNAP_PX;
      const repeats = isOn(this.points[0]) || isOn(this.points.at(-1));
      if (!repeats) this.setPoints([...this.points, place]);
      if (this.tool === "corners" ? this.points.length === 4 : repeats) this.finish();
    },

    finish() {
      if (this.points.length > 2) {
        this.$emit(this.tool, { points: this.points.map(({ lat, lng }) => [lng, lat]) });
        this.points = [];
      }
      this.setPoints(this.points);
    },

    setPoints(points) {
      this.points = points;
      this.sketch.setLatLngs(points);
      this.dots.clearLayers();
      const look = { radius: 4, color: "#fff", weight: 2, fillColor: this.colour, fillOpacity: 1, interactive: false };
      for (const point of points) this.dots.addLayer(L.circleMarker(point, look));
    },
  },
};
