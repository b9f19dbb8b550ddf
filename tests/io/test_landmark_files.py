import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from roifile import ImagejRoi, roiwrite

from modelgraph.errors import InputError
from modelgraph.io.cases import find_cases, read_case_list, read_exclusions
from modelgraph.io.landmarks import read_landmark_table, read_landmarks, write_pts, write_slicer
from modelgraph.io.pins import read_pins

NAN = np.nan
POINTS = [[1.5, 2], [3, 1204.25], [5, 6]]


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return tmp_path / name

    return write


def shape(label, kind, *points):
    return {"label": label, "shape_type": kind, "points": points}


ONE_CASE = [
    ("a.pts", "version: 1\nn_points: 3\n{\n1.5 2\n3 1204.25\n5 6\n}\n"),
    ("a.txt", "version: 1\r\nn_points:  3\r\n{\r\n1,5 2\r\n3 1204,25\r\n5 6\r\n}"),
    ("a.pts", "n_points: 3\r{\r1.5 2\r3 1204.25\r5 6\r}"),
    ("a.txt", "  1.5   2 \n3 1204.25\n5 6\n"),
    ("a.csv", "1,1.5,2\n3,5,6\n2,3,1204.25\n"),
    ("a.csv", "1.5,2,3,1204.25,5,6,,"),
    ("a.csv", ",x,y\n0,1.5,2\n1,3,1204.25\n2,5,6\n"),
    ("a.csv", "label,x,y\nlung,1.5,2\nlung,3,1204.25\nlung,5,6\n"),
    ("a.csv", "structure,index,x,y\nb,1,3,1204.25\nb,0,1.5,2\na,0,5,6\n"),
    ("a.tsv", "Y [px]\tX [px]\n2\t1.5\n1204.25\t3\n6\t5\n"),
    ("a.csv", "name,x,y\nc,1.5,2\nb,3,1204.25\na,5,6\nChecked twice\n"),
    ("a.csv", "0,1\n1.5,2\n3,1204.25\n5,6\n"),
    ("a.csv", ",0,1\n0,1.5,2\n1,3,1204.25\n2,5,6\n"),
    ("a.csv", '"","V1","V2"\n"1",1.5,2\n"2",3,1204.25\n"3",5,6\n'),
    ("a.csv", "x,y,x_norm,y_norm\n1.5,2,0,0\n3,1204.25,0,1\n5,6,1,0\n"),
    ("a.pts", "Version 1.0\n3\nS000  1.5  2\nS001  3  1204.25\nS002  5  6\n"),
    ("a.ljson", {"version": 3, "groups": {"LJSON": {"landmarks": {"points": [p[::-1] for p in POINTS]}}, "eyes": {}}}),
    ("a.ljson", {"version": 2, "landmarks": {"points": [p[::-1] for p in POINTS]}}),
    ("a.json", {"shapes": [shape("r", "rectangle", [0, 0], [9, 9]), shape("p", "polygon", *POINTS)]}),
    ("a.json", {"shapes": [shape(n, "point", POINTS[i]) for n, i in (("10", 2), ("1", 0), ("2", 1))]}),
]


@pytest.mark.parametrize(("name", "content"), ONE_CASE)
def test_each_format_gives_the_same_points(file, name, content):
    np.testing.assert_array_equal(read_landmarks(file(name, content), 2).points, POINTS)


@pytest.mark.parametrize(
    "text",
    [
        "case,landmark,x,y\n001,0,1.5,2\n001,1,3,1204.25\n001,2,5,6\nb,0,7,8\nb,1,,\nb,2,9,10\n",
        "\ufeffStudy, 2nd round;;;\r\n\r\nCase;Point;X;Y\r\nb;3;9;10\r\n001;3;5;6\r\n;;;\r\n001;1;1,5;2\r\n"
        "b;2;NA;NA\r\n001;2;3;1.204,25\r\nb;1;7;8\r\nTotal;12;25,5;1230,25\r\n",
        'case,x,y\n001,"1,5",2\n001,3,"1204,25"\n001,5,6\ncase,x,y\nb,7,8\nb,n/a,n/a\nb,9,10\n',
        "id,x10,y10,x1,y1,x2,y2,age (y),spacing_x,spacing_y\n001,5,6,1.5,2,3,1204.25,40,1,1\nb,9,10,7,8,,,51,1,1\n",
        "Name\tSella X\tSella Y\tapex_x\tapex_y\tB.x\tB.y\n001\t1.5\t2\t3\t1204.25\t5\t6\nb\t7\t8\t-\t-\t9\t10\n",
        "Hands\n001,1.5,2,3,1204.25,5,6\nb,7,8,NA,NA,9,10\n",
    ],
)
def test_tables_as_people_save_them(file, text):
    table = read_landmark_table(file("all.csv", text), dimension=2)
    assert sorted(table) == ["001", "b"]
    np.testing.assert_array_equal(table["001"].points, POINTS)
    np.testing.assert_array_equal(table["b"].points, [[7, 8], [NAN, NAN], [9, 10]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case;x;y\na;1.204;950\na;12;13\n", r':2: "1.204" may have a decimal mark or a thousands separator'),
        ('case,x,y\na,"1,204",9.5\n', r':2: "1,204" may have'),
        ("case,x,y\na,1,5,2,5\n", ":2: this row has 5 cells, but the header has 3. With decimal commas"),
        ("case,x,y\na,1,2\na,#REF!,3\n", ':3: "#REF!" is not a number'),
        ("case,x,y\na,1,2\na,3\n", ":3: a landmark has only some of its coordinates"),
        ("case,landmark,x,y\na,0,1,2\na,0,3,4\n", ":3: landmark 0 is also on line 2"),
        ("case,x,y,x\na,1,2,3\n", "more than one column for an axis"),
        ("case,x0,y0,x1,y1\na,1,2,3,4\na,1,2,3,4\n", ':3: case "a" has a second row'),
        ("a,1,2,3,4,5,6\nb,1,2,3,4,5,7\n", "may be 2D or 3D points. Add a header"),
        ("case,x0,y0,x1,x2,y2\na,1,2,3,4,5\n", 'landmark "1" needs one column for each axis'),
        ("case,x (cm),y (cm)\na,1,2\n", "its coordinates are in cm"),
        ("1.5,2,3,4,5,6,7\n2.5,2,3,4,5,6,7\n", "no column names the cases"),
        ("x,y\n1,2\n", 'has no column "case"'),
        ("", "holds no landmarks"),
    ],
)
def test_an_ambiguous_table_says_what_is_ambiguous(file, text, message):
    with pytest.raises(InputError, match=rf"all\.csv.*{message}"):
        read_landmark_table(file("all.csv", text))


def test_a_table_of_results_is_read_by_source_and_index(file):
    text = "case,source,node,landmark,x,y,z,evidence,name\n'-a,ap,n,2,5,6,,seen,c\n'-a,ap,n,0,1,2,,weak,a\n"
    path = file("landmarks.csv", text + "'-a,ct,m,0,7,8,9,seen,\n")
    np.testing.assert_array_equal(read_landmark_table(path, "ap")["-a"].points, [[1, 2], [NAN, NAN], [5, 6]])
    assert read_landmark_table(path, "ct")["-a"].units == "mm"
    with pytest.raises(InputError, match='no rows of a source "mr"'):
        read_landmark_table(path, "mr")


def test_tps_has_curves_scales_missing_points_and_dialects(file):
    text = "LM=2\n1 2\n-1 -1\nCURVES=1\nPOINTS=1\n5 6\nIMAGE=C:\\scans\\a.JPG\nID=0\nSCALE=0,025\n"
    ((case, marks),) = read_landmark_table(file("a.tps", text)).items()
    assert (case, marks.scale, marks.axes) == ("a", 0.025, "y_up")
    np.testing.assert_array_equal(marks.points, [[1, 2], [NAN, NAN], [5, 6]])
    solid = read_landmark_table(file("b.tps", "lm=1\tfirst\n1\t2\t3\nlm=1\tsecond\n4\t5\t6\n"))
    assert solid["second"].points.tolist() == [[4, 5, 6]]


@pytest.mark.parametrize(("system", "sign"), [("RAS", 1), ("0", 1), ("LPS", -1), ("1", -1)])
def test_slicer_files_come_out_in_ras(file, system, sign):
    row = f"node_0,{sign},{2 * sign},3,0,0,0,1,1,1,1,nasion,,\r,2,0\n"
    point = {"label": "nasion", "position": [sign, 2 * sign, 3]}
    for path in (
        file("a.fcsv", f"# Markups fiducial file version = 5.6\n# CoordinateSystem = {system}\n{row}"),
        file("a.mrk.json", {"markups": [{"coordinateSystem": system, "controlPoints": [point]}]}),
    ):
        marks = read_landmarks(path)
        assert (marks.points.tolist(), marks.names, marks.units) == ([[1, 2, 3]], ("nasion",), "mm")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.fcsv", "# CoordinateSystem = LPS\n1,-1,-2,3,0,0,0,1,0,1,0,b,,,2,0\n2,7,8,9,0,0,0,1,1,1,0,a,,,3,0\n"),
        ("a.csv", "label,l,p,s,defined,selected,visible\nb,-1,-2,3,1,1,0\na,0,0,0,0,1,1\n"),
        ("a.tsv", "label\tr\ta\ts\tdefined\nb\t1\t2\t3\t1\na\t0\t0\t0\t0\n"),
        (
            "a.pp",
            '<!DOCTYPE PickedPoints><PickedPoints><point name="b" active="1" z="3" x="1" y="2"/>'
            '<point name="a" active="0" x="0" y="0" z="0"/></PickedPoints>',
        ),
    ],
    ids=range(4),
)
def test_points_that_a_3d_tool_has_not_placed_are_missing(file, name, text):
    marks = read_landmarks(file(name, text))
    np.testing.assert_array_equal(marks.points, [[1, 2, 3], [NAN] * 3])
    assert (marks.names, marks.units) == (("b", "a"), "mm")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nts", "1 2 3\n4 5 6\n"),
        ("a.pts", "point\n2\n1 2\n3 4\n"),
        ("a.txt", "<shapes type=list>\n\t<landmarks nrow=2>\n\t\ta\t1\t2\n\t\tb\t3\t4\n</shapes>"),
        ("a.json", '[{"id": "a", "coordinates": [1, 2, 3]}]'),
        ("a.xml", "<annotation><object/></annotation>"),
    ],
    ids=range(5),
)
def test_another_format_is_told_so_with_the_list(file, name, text):
    with pytest.raises(InputError, match=f"(?s){name}: its format is not supported.*PTS, TPS"):
        read_landmarks(file(name, text))


def test_a_trackers_table_that_a_spreadsheet_has_saved_again(file):
    noted = "scorer,me,me,me,me,note\nbodyparts,a,a,b,b,note\ncoords,x,y,x,y,note\nf1.png,1,2,3,4,seen\n"
    assert read_landmark_table(file("cut.csv", noted))["f1"].names == ("a", "b")
    header = "track,frame_idx,a.x,a.y,b.x,b.y\n"
    assert list(read_landmark_table(file("sleap.csv", header + ",7.0,1,2,3,4\n"))) == ["7"]
    with pytest.raises(InputError, match="csv:2: its frame_idx"):
        read_landmark_table(file("sleap.csv", header + "-,-,-,-,-,-\n,7,1,2,3,4\n"))


def test_label_studio_in_its_short_form_and_with_labels_apart(file):
    point = {"x": 25, "y": 50, "original_width": 200, "original_height": 100}
    image = "/data/local-files/?d=scans%2Fa%201.png"
    results = [{"id": "k", "value": point}, {"id": "k", "value": point | {"labels": ["nose"]}}]
    for task in (
        {"img": image, "annotation_id": 1, "kp": [point | {"keypointlabels": ["nose"]}]},
        {"data": {"img": image}, "annotations": [{"result": results}]},
    ):
        marks = read_landmark_table(file("all.json", [task]))["a 1"]
        assert (marks.points.tolist(), marks.names, marks.units, marks.size) == (
            [[25, 50]],
            ("nose",),
            "percent",
            (200, 100),
        )


def test_a_set_of_imagej_selections(tmp_path):
    rois = [ImagejRoi.frompoints(points, name=name) for name, points in (("tip", [[7, 8]]), ("edge", POINTS))]
    roiwrite(tmp_path / "RoiSet.zip", rois)
    marks = read_landmarks(tmp_path / "RoiSet.zip")
    assert (marks.points.tolist(), marks.curves) == ([[7, 8], *POINTS], (("edge", 1, 4),))


def test_coco_hides_unlabelled_points_and_keeps_two_people_apart(file):
    keypoints = [(1, [1, 2, 2, 0, 0, 0]), (2, [3, 4, 1, 5, 6, 2]), (2, [7, 8, 2, 9, 9, 2]), (1, [0] * 6)]
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "val/b.jpg"}],
        "annotations": [
            {"id": i, "image_id": n, "category_id": 1, "keypoints": k} for i, (n, k) in enumerate(keypoints)
        ],
        "categories": [{"id": 1, "keypoints": ["nose", "ear"]}],
    }
    table = read_landmark_table(file("all.json", document))
    assert (list(table), table["a"].names) == (["a", "b#1", "b#2"], ("nose", "ear"))
    np.testing.assert_array_equal(table["a"].points, [[1, 2], [NAN, NAN]])


def test_particles_and_numpy(file, tmp_path):
    assert read_landmarks(file("a.particles", "0 2 3 \n1 5 6 \n2 8 9 \n")).points[2].tolist() == [2, 8, 9]
    np.save(tmp_path / "a.npy", POINTS)
    np.save(tmp_path / "all.npy", [POINTS] * 2)
    np.savez(tmp_path / "all.npz", a=POINTS, b=POINTS)
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    assert read_landmarks(tmp_path / "a.npy").points.tolist() == POINTS
    assert read_landmark_table(tmp_path / "all.npy")["1"].points.tolist() == POINTS
    assert read_landmark_table(tmp_path / "all.npz")["b"].points.tolist() == POINTS
    with pytest.raises(InputError, match="holds Python objects"):
        read_landmarks(tmp_path / "objects.npy")


def test_what_is_written_reads_back(tmp_path):
    points = np.array([[1.5, 2, 3], [NAN] * 3, [4, -5, 6]])
    write_pts(tmp_path / "a.pts", points)
    write_slicer(tmp_path / "a.mrk.json", points, ["a", "b", "c"])
    for name in ("a.pts", "a.mrk.json"):
        np.testing.assert_array_equal(read_landmarks(tmp_path / name).points, points)
    (markup,) = json.loads((tmp_path / "a.mrk.json").read_text())["markups"]
    assert (markup["coordinateSystem"], markup["controlPoints"][0]["position"]) == ("LPS", [-1.5, -2, 3])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.pts", "n_points: 3\n{\n1 2\n3 4\n}", "has 2 landmarks, but says n_points: 3"),
        ("a.pts", "n_points: 2\n{\n1 2\n3 4", "is cut short"),
        ("a.pts", "n_points: 2\n{\n1 2\n3 x\n}", ':4: expected 2 numbers, but found "3 x"'),
        ("a.tps", "LM=2\n1 2\nID=a", ":1: this specimen has 1 points, but says that it has 2"),
        ("a.json", "[" * 100_000, "cannot be read as landmarks"),
        ("a.xlsx", "PK", "cannot be read as a table"),
        ("a.csv", "0,1\n12,13\n14,15\n", "may be a point, or the header that pandas writes"),
        ("a.txt", "0 0.5 0.5 0.2 0.2\n", "YOLO with boxes or polygons"),
        ("a.txt", "0 0.5 0.1 0.9 0.1 0.9 0.9 0.1 0.9 0.1 0.5\n", "YOLO with boxes or polygons"),
        ("a.txt", "0 0.5 0.5 1 1 0.1 0.2 2\n0 0.5 0.5 1 1 0.3 0.2 2\n", "two objects of one class"),
        ("a.txt", "3\n1 2\n3 4\n", "has 2 rows, but starts with the count 3"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for images"),
    ],
    ids=range(12),
)
def test_a_broken_file_is_named_with_its_cause(file, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_landmarks(file(name, text))


@given(st.sampled_from(ONE_CASE), st.integers(0, 60), st.integers(0, 9), st.text(',;"\n{}[]0e.x- ', max_size=4))
def test_a_damaged_file_gives_points_or_a_message(tmp_path_factory, sample, start, length, insert):
    name, content = sample
    text = content if isinstance(content, str) else json.dumps(content)
    (path := tmp_path_factory.getbasetemp() / name).write_text(text[:start] + insert + text[start + length :])
    try:
        assert read_landmarks(path).points.shape[1] in (2, 3)
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    "text",
    [
        "001\nb c\n",
        '\ufeff# training\r\n 001 \r\n\r\n"b c"\r\n001',
        "Round 1\n\nCase;Age\n001;40\nb c;51",
        "001,\nb c  # new",
    ],
)
def test_case_lists(file, text):
    assert read_case_list(file("cases.txt", text)) == ["001", "b c"]


@pytest.mark.parametrize(
    "text", ["001,hip\n001, knee\n'=b,hip", "Why;Node;Case\nimplant;hip;001\n;knee;001\n\n;hip;'=b"]
)
def test_exclusions(file, text):
    assert read_exclusions(file("out.csv", text)) == {"001": ["hip", "knee"], "=b": ["hip"]}


def test_pins(file):
    text = "Case;Source;Landmark;X;Y;Z\n001;;3;1,5;2;\n001;ct;sella;1;2;3\n"
    assert read_pins(file("pins.csv", text)) == {"001": {3: (1.5, 2), ("ct", "sella"): (1, 2, 3)}}
    assert read_pins(file("pins.csv", "case,landmark,x,y\n")) == {}
    assert list(read_pins(file("pins.csv", text + "Average;ct;3;1;2;3"))) == ["001", "Average"]
    with pytest.raises(InputError, match=r":4: landmark 3 .* is pinned twice"):
        read_pins(file("pins.csv", text + "001;;3;9;9;"))


def test_patterns_pass_over_hidden_files_and_take_any_extension(file, tmp_path):
    for name in ("a.png", "b.1.PNG", "c.jpg", "._a.png", ".DS_Store", "a.png.bak", "a.pts"):
        file(name, "x")
    assert list(find_cases(f"{tmp_path}/{{case}}.png")) == ["a", "b.1"]
    assert list(find_cases(f"{tmp_path}/{{case}}.*")) == ["a", "b.1", "c"]
    (tmp_path / "d").mkdir()
    file("d/d1.png", "x")
    assert list(find_cases(f"{tmp_path}/{{case}}/{{case}}1.png")) == ["d"]
    file("c.png", "x")
    with pytest.raises(InputError, match=r'case "c": both .*c\.jpg and .*c\.png'):
        find_cases(f"{tmp_path}/{{case}}.*")
