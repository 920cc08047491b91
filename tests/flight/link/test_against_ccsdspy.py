import io

import ccsdspy

from flightsw.link.packets import Apid, encode_packet
from flightsw.link.segments import Segments


def test_ccsdspy_decodes_segments_across_the_wrap_of_the_count():
    segments = [Segments(9, 70_000, position, 4, b"x" * (position + 1)) for position in range(4)]
    stream = b"".join(
        encode_packet(Apid.SEALED, 16_382 + at, each.header() + each.data) for at, each in enumerate(segments)
    )
    sizes = {"BURST": 8, "TRANSFER": 32, "POSITION": 16, "TOTAL": 16}
    layout = ccsdspy.VariableLength(
        [ccsdspy.PacketField(name, "uint", bits) for name, bits in sizes.items()]
        + [ccsdspy.PacketArray(name="DATA", data_type="uint", bit_length=8, array_shape="expand")]
    )
    fields = layout.load(io.BytesIO(stream), include_primary_header=True)
    assert fields["CCSDS_APID"].tolist() == [0x103] * 4
    assert fields["CCSDS_VERSION_NUMBER"].tolist() == [0] * 4
    assert fields["CCSDS_SEQUENCE_COUNT"].tolist() == [16_382, 16_383, 0, 1]
    assert fields["TRANSFER"].tolist() == [70_000] * 4
    assert fields["POSITION"].tolist() == [0, 1, 2, 3]
    assert [bytes(data) for data in fields["DATA"]] == [each.data for each in segments]
