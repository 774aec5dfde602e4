import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cdg_parlai.engine.layout import Layout, Segment
from cdg_parlai.methods.generator import pack

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@st.composite
def forests(draw):
    """Segments whose one-wide embeddings number their tokens."""
    segments, count = [], 0
    for index in range(draw(st.integers(1, 10))):
        length = draw(st.integers(0 if index else 1, 4))
        parent = draw(st.sampled_from([None, *segments]))
        segments.append(Segment(torch.arange(count, count + length)[:, None], parent))
        count += length
    return draw(st.permutations(segments))


@quick
@given(forests())
def test_a_token_sees_exactly_its_path_at_the_path_s_positions(segments):
    layout = Layout(segments)
    everything = torch.arange(layout.size)
    mask = layout.mask(everything, everything)
    assert layout.size == sum(segment.length for segment in segments)
    for segment in segments:
        alone = torch.cat([ancestor.embeddings for ancestor in segment.lineage()])
        for position, token in enumerate(layout.path(segment)):
            assert layout.positions[token] == position
            assert torch.equal(layout.embeddings[mask[token]], alone[: position + 1])


@quick
@given(forests(), st.integers(1, 9))
def test_blocks_hold_the_whole_mask_and_no_unseen_key(segments, size):
    layout = Layout(segments)
    everything = torch.arange(layout.size)
    rows = layout.mask(everything, everything).split(size)
    for block, expected in zip(layout.blocks(size), rows, strict=True):
        assert torch.equal(block.keys, expected.any(dim=0).nonzero()[:, 0])
        assert torch.equal(block.mask, expected[:, block.keys])


@quick
@given(st.lists(st.integers(1, 20), min_size=1), st.integers(1, 40))
def test_packing_keeps_every_item_in_order_and_under_the_limit(sizes, limit):
    runs = [sizes[run] for run in pack(sizes, limit)]
    assert [size for run in runs for size in run] == sizes
    assert all(sum(run) <= limit or len(run) == 1 for run in runs)
