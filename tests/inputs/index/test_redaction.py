import pytest

from sizeguard.inputs.index.pip import host_of


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:secret@index.example/secret/simple?key=secret", "https://index.example"),
        ("https://index.example/me@secret/simple", "https://..."),
        ("https://secret/more@index.example/simple", "https://..."),
    ],
)
def test_no_more_of_a_url_than_its_host_is_shown(url, shown):
    assert host_of(url) == shown
