"""write_shards.py FOLDER: writes made-up clicks, as two CSV shards and two TFRecord shards.

Each site and each advertiser has a hidden appeal, and their sum gives the odds of a click.
"""

import math
import random
import struct
import sys
from pathlib import Path

ROWS = 2000
Row = tuple[str, str, int]


def crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def checksum(data: bytes) -> bytes:
    """CRC-32C, masked as TFRecord files have it."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def field(number: int, data: bytes) -> bytes:
    """A protocol buffer's field of fewer than 128 bytes."""
    return bytes([number << 3 | 2, len(data)]) + data


def record(site: str, advertiser: str, click: int) -> bytes:
    features = {
        "site": field(1, field(1, site.encode())),
        "advertiser": field(1, field(1, advertiser.encode())),
        "click": field(2, field(1, struct.pack("<f", click))),
    }
    entries = (
        field(1, field(1, key.encode()) + field(2, value)) for key, value in features.items()
    )
    example = field(1, b"".join(entries))
    length = struct.pack("<Q", len(example))
    return length + checksum(length) + example + checksum(example)


def main(folder: Path) -> None:
    chance = random.Random(0)
    sites = {f"site-{i}.example": chance.gauss(0, 2) for i in range(60)}
    advertisers = {f"advertiser {i}": chance.gauss(0, 2) for i in range(40)}

    def draw() -> Row:
        site, advertiser = chance.choice(list(sites)), chance.choice(list(advertisers))
        odds = math.exp(sites[site] + advertisers[advertiser])
        return site, advertiser, int(chance.random() < odds / (1 + odds))

    folder.mkdir(parents=True, exist_ok=True)
    for shard in range(2):
        lines = "".join("{},{},{}\n".format(*draw()) for _ in range(ROWS))
        (folder / f"clicks-{shard}.csv").write_text("site,advertiser,click\n" + lines)
        records = b"".join(record(*draw()) for _ in range(ROWS))
        (folder / f"clicks-{shard}.tfrecord").write_bytes(records)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
