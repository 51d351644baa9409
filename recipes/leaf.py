"""Train the bundled `leaf` model on the set that leaf_data.py builds.

python recipes/leaf.py SET first.agriseg --minutes 90
python recipes/leaf.py SET leaf.agriseg --minutes 14 --start-from first.agriseg --polish
"""

from dataclasses import replace
from pathlib import Path

import leaf_data
import typer

import agriseg

RECIPE = agriseg.Recipe(
    crop_px=224,
    batch=8,
    learning_rate=2e-3,
    fixed_norm_share=0.3,
    rare_class_share=0.15,
    zoom=1.6,
    gain=0.35,
    band_gain=0.12,
)
POLISH = replace(RECIPE, learning_rate=5e-4, fixed_norm_share=1, rare_class_share=0.3)
CARD = {
    "initial_weights": "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "photo_side_px": 384,
    "target_side_px": 256,
    "scope": "Colour photos and scans of detached leaves, potted rosettes and foliage, seen face on.",
    "credits": (
        "BRACOL coffee leaves: Esgario, Krohling et al. (MIT, CC BY 4.0)",
        "PhilMedic leaves: Custodio 2024 (CC BY 4.0), with model-made masks",
        "iBean: Makerere AI Lab and NaCRRI 2020 (MIT), model-labelled with SAM 2.1",
        "BPLD: Talasila et al. 2022 (CC BY 4.0), model-labelled with SAM 2.1",
        "COLD: Aishwarya and Reddy 2024 (CC BY 4.0), model-labelled with SAM 2.1",
        "DeepWeeds backgrounds: Olsen et al. 2019 (CC BY 4.0)",
        "MobileNetV4 ImageNet weights: timm (Apache-2.0)",
    ),
    "terms": "Apache-2.0; keep the credits.",
}


def main(
    data: Path, output: Path, minutes: float = 90, start_from: Path | None = None, polish: bool = False
) -> None:
    result = agriseg.train(
        leaf_data.load(data),
        output,
        instances=True,
        target=True,
        minutes=minutes,
        seed=int(polish),
        start_from=start_from,
        recipe=POLISH if polish else RECIPE,
        card_fields=CARD,
    )
    print(result.steps, "steps", result.card.scores)


if __name__ == "__main__":
    typer.run(main)
