"""Where each engine lives. Saved recipes hold these keys, so a key never changes its meaning."""

ENGINES = {
    "given": "polars_seq.distances.given:GivenEngine",
    "ham": "polars_seq.distances.hamming:HammingEngine",
    "joint": "polars_seq.distances.joint_engines:JointEngine",
    "normalised": "polars_seq.distances.normalising:NormalisedEngine",
    "om": "polars_seq.distances.om_engine:OmEngine",
    "summed": "polars_seq.distances.joint_engines:SummedEngine",
}
