"""What this machine can do at best."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .ops import Workload


@dataclass(frozen=True)
class Limits:
    flops_per_second: float
    copied_bytes_per_second: float
    read_bytes_per_second: float
    read_bytes_per_second_on_one_core: float
    sent_bytes_per_second: float
    round_trip_seconds: float

    @staticmethod
    def measure() -> "Limits":
        with tempfile.TemporaryDirectory() as folder:
            source, program = Path(__file__).with_suffix(".c"), Path(folder) / "limits"
            subprocess.run(["clang-22", "-O2", "-march=native", source, "-o", program], check=True)
            return Limits(*map(float, subprocess.check_output([program]).split()))

    def __str__(self) -> str:
        return (
            f"The limits: {self.flops_per_second / 1e9:.0f} GFLOP/s of FMA and "
            f"{self.copied_bytes_per_second / 1e9:.1f} GB/s of memcpy on all cores; "
            f"reading memory at {self.read_bytes_per_second / 1e9:.1f} GB/s, or "
            f"{self.read_bytes_per_second_on_one_core / 1e9:.1f} on one core; "
            f"{self.sent_bytes_per_second / 1e9:.1f} GB/s and "
            f"{self.round_trip_seconds * 1e6:.0f} us a round trip over loopback TCP."
        )

    def share(self, workload: Workload, seconds: float, over_tcp: bool) -> str:
        """The time that the tightest limit allows, as a share of `seconds`."""
        floors = {"FMA": workload.flops / self.flops_per_second}
        if over_tcp:
            floors["TCP"] = (
                workload.moved_bytes / self.sent_bytes_per_second
                + workload.round_trips * self.round_trip_seconds
            )
        else:
            floors["memcpy"] = workload.moved_bytes / self.copied_bytes_per_second
        tightest = max(floors, key=floors.__getitem__)
        return f"{floors[tightest] / seconds:.0%} of {tightest}" if floors[tightest] else ""
