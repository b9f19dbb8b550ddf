"""Landmarks as each labelling tool saves them. A writer takes a folder and {case: points}, and gives the pattern."""

import json
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import openpyxl
from roifile import ROI_TYPE, ImagejRoi

from tests.support.toys import SIZE

NAMES = [f"{letter}_point" for letter in "xwvutsrqponmlkjihgfedcba"]


def placed(points):
    return [(name, *map(float, point)) for name, point in zip(NAMES, points, strict=True) if not np.isnan(point[0])]


def shares(points):
    return (points + 0.5) / SIZE


def cells(values):
    return ",".join("" if np.isnan(value) else str(value) for value in np.ravel(values))


def one_file(folder, name, lines, encoding="utf-8"):
    (folder / name).write_bytes("\r\n".join(lines).encode(encoding))
    return name


def each_file(folder, suffix, cases, text):
    for case, points in cases.items():
        (folder / f"{case}{suffix}").write_text(text(points))
    return "{case}" + suffix


def yolo(folder, cases):
    def text(points):
        triples = np.nan_to_num(np.c_[shares(points), 2 + 0 * points[:, 0]])
        return "0 0.5 0.5 0.9 0.9 " + " ".join(map(str, triples.ravel())) + "\n"

    (folder / "classes.txt").write_text("blobs\n")
    return each_file(folder, ".txt", cases, text)


def yolo_pairs(folder, cases):
    return each_file(
        folder, ".txt", cases, lambda p: "0 0.5 0.5 1 1 " + " ".join(map(str, np.nan_to_num(shares(p)).ravel()))
    )


def cvat(folder, cases):
    root = Element("annotations")
    for case, points in cases.items():
        image = SubElement(root, "image", name=f"task/{case}.png")
        SubElement(image, "box", label="all", xtl="1", ytl="1", xbr="9", ybr="9")
        skeleton = SubElement(image, "skeleton", label="blobs")
        for place, point in reversed(list(enumerate(points, 1))):
            outside = str(int(np.isnan(point[0])))
            SubElement(skeleton, "points", label=str(place), outside=outside, points=cells(np.nan_to_num(point, nan=5)))
    SubElement(root, "image", name="task/not_yet.png")
    return one_file(folder, "annotations.xml", ['<?xml version="1.0" encoding="utf-8"?>', tostring(root, "unicode")])


def dlib(folder, cases):
    images = SubElement(root := Element("dataset"), "images")
    for case, points in cases.items():
        box = SubElement(SubElement(images, "image", file=f"C:\\scans\\{case}.png"), "box")
        for place in sorted(range(len(points)), key=str):
            if not np.isnan(points[place, 0]):
                SubElement(box, "part", name=str(place), x=str(points[place, 0]), y=str(points[place, 1]))
    return one_file(folder, "all.xml", [tostring(root, "unicode")])


def label_studio(folder, cases):
    def task(case, points):
        values = [{"x": x, "y": y, "width": 0.5, "keypointlabels": [n]} for n, x, y in placed(100 * shares(points))]
        values.append({"x": 1, "y": 1, "width": 9, "height": 9, "rectanglelabels": ["all"]})
        result = [{"original_width": SIZE, "original_height": SIZE, "value": value} for value in values]
        annotations = [{"result": result[:3], "was_cancelled": True}, {"result": result}]
        return {"data": {"image": f"/data/upload/3/0a1b2c3d-{case}.png"}, "annotations": annotations}

    return one_file(folder, "all.json", [json.dumps([task(*one) for one in cases.items()])])


def deeplabcut(folder, cases):
    top = ["scorer,," + ",me" * 48, "bodyparts,," + "".join(f",{n},{n}" for n in NAMES), "coords,," + ",x,y" * 24]
    return one_file(folder, "all.csv", top + [f"labeled-data,v,{c}.png,{cells(p)}" for c, p in cases.items()])


def sleap(folder, cases):
    header = "track,frame_idx,instance.score" + "".join(f",{n}.x,{n}.y,{n}.score" for n in NAMES)
    rows = [f",{int(case)},,{cells(np.c_[points, np.full(24, np.nan)])}" for case, points in cases.items()]
    return one_file(folder, "all.csv", [header, *rows])


def imagej_results(folder, cases):
    rows = [f"{case}.png:0001-0002\t0\t{x}\t{y}" for case, points in cases.items() for x, y in points]
    return one_file(folder, "Results.xls", [" \tLabel\tArea\tX\tY", *(f"{n}\t{r}" for n, r in enumerate(rows, 1))])


def imagej_roi(folder, cases):
    for case, points in cases.items():
        roi = ImagejRoi.frompoints(points, name=case)
        roi.roitype = ROI_TYPE.POINT
        roi.tofile(folder / f"{case}.roi")
    return "{case}.roi"


def workbook(folder, cases):
    book = openpyxl.Workbook()
    book.active.append(["Digitised in March"])
    sheet = book.create_sheet("points")
    sheet.append(["Specimen", *(f"{name} {axis}" for name in NAMES for axis in "XY")])
    for case, points in cases.items():
        sheet.append([int(case), *(None if np.isnan(value) else value for value in points.ravel())])
    book.save(folder / "all.xlsx")
    return "all.xlsx"


def isbi(folder, cases):
    return each_file(folder, ".txt", cases, lambda points: "\n".join([*map(cells, points), *"13213122"]))


def counted(folder, cases):
    return each_file(folder, ".txt", cases, lambda points: "24\n" + "".join(f"{x} {y}\n" for x, y in points))


def pandas(folder, cases):
    return each_file(folder, ".csv", cases, lambda points: "\n".join(["0,1", *map(cells, points)]))


def morphoj(folder, cases):
    header = "Id,Sex" + "".join(f",RawCoord{place + 1}" for place in range(48))
    return one_file(folder, "all.txt", [header, *(f"{case},F,{cells(points)}" for case, points in cases.items())])


def morphologika(folder, cases):
    lines = [
        "[individuals]",
        str(len(cases)),
        "[landmarks]",
        "24",
        "[Dimensions]",
        "2",
        "[names]",
        *cases,
        "[rawpoints]",
    ]
    for case, points in cases.items():
        lines += [f"'#{case}", *(f"{x}\t{y}" for x, y in points), ""]
    return one_file(folder, "all.txt", [*lines, "[wireframe]", "1 2"])


def flagged_long(folder, cases):
    rows = [
        f"{case};{place};{'7;7;0' if np.isnan(x) else f'{x};{y};2'};Müller"
        for case, points in cases.items()
        for place, (x, y) in enumerate(points)
    ]
    return one_file(folder, "all.csv", ["image;keypoint;x;y;visibility;Prüfer", *rows], "cp1252")


def flagged_wide(folder, cases):
    header = "case" + "".join(f",{n}_x,{n}_y,{n}_visible" for n in NAMES)
    rows = [
        case + "".join(",7,7,FALSE" if np.isnan(x) else f",{x},{y},TRUE" for x, y in p) for case, p in cases.items()
    ]
    return one_file(folder, "all.csv", [header, *rows])


def percent_columns(folder, cases):
    rows = [f"{case},{cells(point)}" for case, points in cases.items() for point in 100 * shares(points)]
    return one_file(folder, "all.csv", ["case,x (%),y (%)", *rows])


def sorted_as_text(folder, cases):
    rows = [f"{case},LM{place},{cells(point)}" for case, own in cases.items() for place, point in enumerate(own, 1)]
    return one_file(folder, "all.csv", ["case,landmark,x,y", *sorted(rows, key=lambda row: row.split(",")[:2])])


def labelme_groups(folder, cases):
    random = np.random.default_rng(0)

    def text(points):
        shapes = [
            {"label": name, "group_id": int(group), "shape_type": "point", "points": [point.tolist()]}
            for group in random.permutation(12)
            for name, point in zip(("tip", "base"), points[2 * group : 2 * group + 2], strict=True)
            if not np.isnan(point[0])
        ]
        return json.dumps({"shapes": shapes})

    return each_file(folder, ".json", cases, text)


WITH_GAPS = [
    *(yolo, yolo_pairs, cvat, dlib, label_studio, deeplabcut, sleap, workbook, morphoj, morphologika),
    *(flagged_long, flagged_wide, percent_columns, sorted_as_text, labelme_groups),
]
WHOLE = [imagej_results, imagej_roi, isbi, counted, pandas]
