"""Where each engine lives. Saved recipes hold these keys, so a key never changes its meaning."""

ENGINES = {
    "custom": "polars_seq.distances.custom:CustomEngine",
    "edit": "polars_seq.distances.edit_engine:EditEngine",
    "given": "polars_seq.distances.given:GivenEngine",
    "ham": "polars_seq.distances.hamming:HammingEngine",
    "joint": "polars_seq.distances.joint_engines:JointEngine",
    "normalised": "polars_seq.distances.normalising:NormalisedEngine",
    "om": "polars_seq.distances.om_engine:OmEngine",
    "omstran": "polars_seq.distances.transition_matching:transition_engine",
    "prefix": "polars_seq.distances.prefixes:PrefixEngine",
    "shares": "polars_seq.distances.state_shares:SharesEngine",
    "subsequences": "polars_seq.distances.subsequences:SubsequenceEngine",
    "summed": "polars_seq.distances.joint_engines:SummedEngine",
}
