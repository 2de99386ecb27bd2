import torch

from fieldmarks.basis.views import make_views, view_count


def test_views_of_an_image_are_adjacent_and_distinct():
    torch.manual_seed(0)
    images = torch.rand(2, 3, 20, 30)
    views = make_views(images, 6)
    assert views[::6].equal(images) and views[1::6].equal(images.flip(-1))
    assert len(views.unique(dim=0)) == 12
    assert views[6:].equal(make_views(images[1:], 6))


def test_large_sets_need_no_extra_views():
    assert [view_count(images) for images in (1, 500, 1000, 3000, 63000)] == [6, 6, 3, 1, 1]
