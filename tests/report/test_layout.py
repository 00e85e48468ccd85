from trinity_sim.report.text.layout import table


def test_a_shape_is_wrapped_last_and_only_between_its_sizes():
    headings = ["name", "shape", ">bytes"]
    roomy = table(headings, [["n" * 20, "64x512x512x4096", "9" * 67]]).splitlines()
    assert "64x512x512x4096" in roomy[2]
    tight = table(headings, [["n" * 20, "64x512x512x4096", "9" * 71]]).splitlines()
    assert [line.split()[1] for line in tight[2:]] == ["64x512x512x", "4096"]
    assert max(map(len, roomy + tight)) == 100
