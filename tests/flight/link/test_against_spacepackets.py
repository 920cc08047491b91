import fastcrc
from spacepackets.ccsds.spacepacket import SpacePacketHeader
from spacepackets.uslp.frame import FrameType, TransferFrame, VarFrameProperties
from spacepackets.uslp.header import BypassSequenceControlFlag

from flightsw.link.frames import SYNC_MARKER, encode_run, split_run
from flightsw.link.packets import Apid, encode_packet, packet_header


def test_spacepackets_reads_our_uslp_frame_and_the_packet_in_it():
    packet = encode_packet(Apid.SERVICE, 5, b"hello")
    ours = encode_run(7218, 0x1_0002, b"", packet).removeprefix(SYNC_MARKER)
    properties = VarFrameProperties(has_insert_zone=False, has_fecf=True, truncated_frame_len=0)
    frame = TransferFrame.unpack(ours, FrameType.VARIABLE, properties)
    assert (frame.header.scid, frame.header.vcf_count, frame.tfdf.tfdz) == (7218, 2, packet)
    assert frame.header.bypass_seq_ctrl_flag == BypassSequenceControlFlag.EXPEDITED_QOS
    assert frame.pack() == ours[:-2]
    assert fastcrc.crc16.ibm_3740(ours[:-2]).to_bytes(2) == ours[-2:]
    header = SpacePacketHeader.unpack(packet)
    assert (header.apid, header.seq_count, header.packet_len) == (0x102, 5, len(packet))


def test_spacepackets_reads_each_frame_of_a_run_across_the_wrap_of_both_counts():
    run = encode_run(3, 65_534, packet_header(Apid.SEALED, 16_383, 500), bytes(range(250)) * 8, 4)
    properties = VarFrameProperties(has_insert_zone=False, has_fecf=True, truncated_frame_len=0)
    counts = []
    for ours in (each.removeprefix(SYNC_MARKER) for each in split_run(run)):
        frame = TransferFrame.unpack(ours, FrameType.VARIABLE, properties)
        header = SpacePacketHeader.unpack(frame.tfdf.tfdz)
        assert (frame.header.scid, header.apid, header.packet_len) == (3, 0x103, len(frame.tfdf.tfdz))
        assert fastcrc.crc16.ibm_3740(ours[:-2]).to_bytes(2) == ours[-2:]
        counts.append((frame.header.vcf_count, header.seq_count))
    assert counts == [(65_534, 16_383), (65_535, 0), (0, 1), (1, 2)]
