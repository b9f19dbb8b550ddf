"""Multi-atlas segmentation, in an environment that has antspyx. It reads a job's file, and writes its figures there."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np


def segment(case, atlases, labels, scratch):
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
    import ants

    (image, truth), *known = ([ants.image_read(file) for file in pair] for pair in [case, *atlases])
    started, votes = time.process_time(), []
    for atlas, mask in known:
        moves = ants.registration(image, atlas, "SyN", outprefix=str(scratch / f"{len(votes)}_"))["fwdtransforms"]
        votes.append(ants.apply_transforms(image, mask, moves, interpolator="nearestNeighbor").numpy())
    found = {name: np.isin(votes, values).mean(0) >= 0.5 for name, values in labels.items()}
    seconds, dice = time.process_time() - started, {}
    for name, inside in found.items():
        true = np.isin(truth.numpy(), labels[name])
        dice[name] = 2 * (inside & true).sum() / max(inside.sum() + true.sum(), 1)
    return {"seconds": seconds, "dice": dice}


if __name__ == "__main__":
    job = Path(sys.argv[1])
    job.write_text(json.dumps(segment(**json.loads(job.read_text()), scratch=job.parent)))
