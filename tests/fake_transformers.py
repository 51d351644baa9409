"""Stands in for `transformers`, with a SAM that outlines the patch of green under a click."""

from types import SimpleNamespace

import cv2
import numpy as np
import torch

logging = SimpleNamespace(set_verbosity_error=lambda: None, disable_progress_bar=lambda: None)


class Sam2Model(SimpleNamespace):
    @classmethod
    def from_pretrained(cls, folder, local_files_only):
        return cls(log=folder / "embeddings.log")

    def eval(self):
        return self

    def get_image_embeddings(self, pixels):
        with self.log.open("a") as log:
            log.write("made\n")
        red, green, _ = pixels[0, :, 2::4, 2::4].numpy()
        return cv2.connectedComponents((green - red > 0.7).view(np.uint8))[1]

    def __call__(self, image_embeddings, input_points, multimask_output):
        col, row = (input_points[0, 0, 0] / 4).int().tolist()
        logits = torch.tensor(image_embeddings == image_embeddings[row, col]) * 16.0 - 8
        return SimpleNamespace(pred_masks=logits.expand(1, 1, 3, -1, -1), iou_scores=torch.ones(1, 1, 3))
