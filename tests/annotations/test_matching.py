import pytest

from fieldmarks.annotations import AnnotatedImage, Annotations, match_images


def match(names, files):
    result = match_images(Annotations("", {}, [AnnotatedImage(name) for name in names], [], []), files)
    return {file: image.name for file, image in result.matched.items()}, result.ambiguous, result.missing


@pytest.mark.parametrize(
    ("name", "file", "others"),
    [
        ("b5f5ca91-0.jpg", "x/0.jpg", ["x/10.jpg"]),
        ("b5f5ca91-my_bird_2.jpg", "my bird (2).jpg", []),
        ("a_jpg.rf.0123abcd.jpg", "a.jpg", []),
        ("my%20m%C3%A9sange.jpg", "my me\u0301sange.jpg", []),
        ("100%25.jpg", "100%25.jpg", ["100%.jpg"]),
        ("20240101-1.jpg", "20240101-1.jpg", ["1.jpg", "20240102-1.jpg"]),
        ("C:\\data\\Cats\\A.PNG", "cats/a.jpg", ["dogs/A.PNG"]),
        ("JPEGImages/a.jpg", "photos/a.jpg", ["photos/a.png"]),
        ("a.b", "a.b.jpg", ["a.jpg"]),
    ],
)
def test_names_match_despite_what_tools_do_to_them(name, file, others):
    assert match([name], [*others, file]) == ({file: name}, {}, [])


def test_nothing_is_guessed():
    assert match(["1.jpg"], ["a/1.jpg", "b/1.jpg"]) == ({}, {"1.jpg": ["a/1.jpg", "b/1.jpg"]}, [])
    assert match(["a/1.jpg", "b/1.jpg"], ["1.jpg"]) == ({}, {"a/1.jpg": ["1.jpg"], "b/1.jpg": ["1.jpg"]}, [])
    assert match(["a/1.jpg", "b/1.jpg"], ["b/1.jpg"]) == ({"b/1.jpg": "b/1.jpg"}, {}, ["a/1.jpg"])
    assert match(["a/1.jpg"], ["a/2.jpg", "b/1.jpg"]) == ({}, {}, ["a/1.jpg"])
    assert match(["a/1.jpg", "b/2.jpg"], ["b/1.jpg"]) == ({}, {}, ["a/1.jpg", "b/2.jpg"])
    assert match(["a-1.jpg"], ["1.jpg", "a_1.jpg"]) == ({}, {}, ["a-1.jpg"])


def test_many_equal_names_match_by_their_folders():
    files = [f"{i}/photo.jpg" for i in range(10_000)]
    assert match([f"export/{file}" for file in files], files)[0] == {file: f"export/{file}" for file in files}
