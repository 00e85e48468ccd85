"""Area and power beside NVIDIA's estimates for seven NVDLA designs, each left out in turn."""

import csv

import numpy as np
from harness import REFERENCE, report

import trinity_sim


def parts_mw(row: dict[str, str]) -> tuple[float, float, float]:
    """The core's area, and its working and its idle power on ResNet-50."""
    columns = 2 ** ((int(row["macs"]).bit_length() - 1) // 2)
    figures = {"dla.columns": columns, "dla.rows": int(row["macs"]) // columns, "dsp.lanes": 0}
    figures |= {"dla.buffer": f"{row['cbuf_kb']}KiB", "dram.bandwidth": f"{row['dram_gb_s']}GB/s"}
    totals = trinity_sim.simulate("resnet-50", overrides=figures).totals
    mw = {part: 1e3 * joules * totals.fps for part, joules in totals.energy_breakdown_j.items()}
    core_mm2 = totals.area_mm2 - totals.area_breakdown_mm2["dram_interface"]
    return core_mm2, mw["compute"] + mw["sram"], mw["idle"]


def factors(shares: np.ndarray) -> np.ndarray:
    """For the working and the idle constants, by least squares on the relative error."""
    return np.linalg.lstsq(shares, np.ones(len(shares)), rcond=None)[0]


def main() -> None:
    with (REFERENCE / "measurements" / "nvdla_estimates.csv").open() as file:
        rows = list(csv.DictReader(file))
    ours = np.array(list(map(parts_mw, rows)))
    theirs_mw = np.array([float(row["avg_mw_16nm"]) for row in rows])
    shares = ours[:, 1:] / theirs_mw[:, None]
    errors = [shares[i] @ factors(np.delete(shares, i, axis=0)) - 1 for i in range(len(rows))]
    for row, (area_mm2, *mw), error in zip(rows, ours, errors, strict=True):
        print(
            f"{row['macs']:>5} MACs: {area_mm2:.2f} for {row['area_mm2_16nm']} mm2, "
            f"{sum(mw):.0f} for {row['avg_mw_16nm']} mW, and {error:+.0%} when left out"
        )
    print("A fit would scale the working and the idle constants by", factors(shares).round(2))
    report(
        "The worst error in power of a design that was left out, %",
        100 * max(map(abs, errors)),
        "35",
    )


if __name__ == "__main__":
    main()
