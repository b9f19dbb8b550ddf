"""Trains and times one contender, in a process of its own. It may run in a peer's environment, with no modelgraph.

Usage: contender.py JOB.json, which `harness.race` writes. The figures replace the job in that file.
"""

import json
import os
import resource
import sys
import time
import warnings
from contextlib import nullcontext
from pathlib import Path

import numpy as np

LEAST_SECONDS = 2  # a quick fit is repeated for this long
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else range(os.cpu_count())


def extent(image):
    return np.array(image.shape[::-1], float)


def mean_shape(cases, job):
    """Not a model: where the landmarks usually are in the frame. It is also where menpofit starts."""
    mean = np.mean([points / extent(image) for image, points in cases.values()], 0)
    return lambda image, case: mean * extent(image)


def ours(cases, job):
    import modelgraph

    images, landmarks = ({case: pair[part] for case, pair in cases.items()} for part in (0, 1))
    model = modelgraph.train(job["graph"], images=images, landmarks=landmarks, cache=False)
    return lambda image, case: model.fit(image, case=case).landmarks


def dlib_default(cases, job):
    import dlib

    def whole(image):
        return dlib.rectangle(0, 0, image.shape[1] - 1, image.shape[0] - 1)

    def labelled(image, points):
        return [dlib.full_object_detection(whole(image), [dlib.point(round(x), round(y)) for x, y in points.tolist()])]

    options = dlib.shape_predictor_training_options()
    options.num_threads = len(CORES)
    images = [image for image, _ in cases.values()]
    predictor = dlib.train_shape_predictor(images, [labelled(*pair) for pair in cases.values()], options)
    return lambda image, case: np.array([(part.x, part.y) for part in predictor(image, whole(image)).parts()], float)


def _menpofit(cases, train, iterations):
    """menpo holds points as (y, x), and images as floats with the channel first."""
    from menpo.image import Image
    from menpo.shape import PointCloud

    def converted(image):
        return Image(image[None] / np.float32(255), copy=False)

    images = [converted(image) for image, _ in cases.values()]
    for image, (_, points) in zip(images, cases.values(), strict=True):
        image.landmarks["truth"] = PointCloud(points[:, ::-1])
    fitter, start = train(images), mean_shape(cases, {})

    def fit(image, case):
        result = fitter.fit_from_shape(converted(image), PointCloud(start(image, case)[:, ::-1]), max_iters=iterations)
        return result.final_shape.points[:, ::-1]

    return fit


def patch_aam(cases, job):
    from menpo.feature import igo
    from menpofit.aam import LucasKanadeAAMFitter, PatchAAM

    def train(images):
        sizes = {"diagonal": 360, "scales": (0.15, 0.3, 0.6, 1), "patch_shape": (15, 15)}
        model = PatchAAM(images, holistic_features=igo, max_appearance_components=100, **sizes)
        return LucasKanadeAAMFitter(model, n_shape=[3, 8, 20, 30], n_appearance=[20, 30, 40, 40])

    return _menpofit(cases, train, [20, 20, 15, 10])


def sdm(cases, job):
    from menpo.feature import igo
    from menpofit.sdm import RegularizedSDM

    def train(images):
        sizes = {"diagonal": 300, "scales": (0.25, 0.25, 0.5, 0.5, 1), "patch_shape": (7, 7)}
        steps = {"n_iterations": [1] * 5, "n_perturbations": 20}
        return RegularizedSDM(images, holistic_features=igo, alpha=1000, **steps, **sizes)

    return _menpofit(cases, train, 5)


# Each contender's trainer, and the modules that are imported before its clock starts.
CONTENDERS = {
    "mean": (mean_shape, []),
    "modelgraph": (ours, ["modelgraph.training"]),
    "dlib": (dlib_default, ["dlib"]),
    "patch_aam": (patch_aam, ["menpofit.aam", "threadpoolctl"]),
    "sdm": (sdm, ["menpofit.sdm", "threadpoolctl"]),
}


def one_thread():
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, CORES[:1])
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(1)
    return sys.modules["threadpoolctl"].threadpool_limits(1) if "threadpoolctl" in sys.modules else nullcontext()


def peak_megabytes():
    if sys.platform == "linux":  # where getrusage would count the parent's memory too
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def read_cases(files):
    cases = {}
    for case, file in files.items():
        with np.load(file) as arrays:
            cases[case] = arrays["image"], arrays["points"]
    return cases


def run(job):
    train, modules = CONTENDERS[job["contender"]]
    for module in modules:
        __import__(module)
    cases = read_cases(job["train"])
    started = time.perf_counter()
    fit = train(cases, job)
    figures = {"cases": len(cases), "train_seconds": time.perf_counter() - started, "peak_mb": peak_megabytes()}

    tests, errors, seconds = read_cases(job["test"]), {}, []
    with one_thread():
        first = next(iter(tests))
        fit(tests[first][0], first)
        while sum(seconds) < LEAST_SECONDS:
            for case, (image, truth) in tests.items():
                started = time.perf_counter()
                found = fit(image, case)
                seconds.append(time.perf_counter() - started)
                errors[case] = float(np.linalg.norm(found - truth, axis=1).mean())
    each = list(errors.values())
    return figures | {
        "mean_error": float(np.mean(each)),
        "median_error": float(np.median(each)),
        "worst_error": max(each),
        "fit_ms": 1000 * float(np.median(seconds)),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # menpofit warns at every step of what NumPy has deprecated
    job_file = Path(sys.argv[1])
    job_file.write_text(json.dumps(run(json.loads(job_file.read_text()))))
