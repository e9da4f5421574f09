"""Where each engine lives. Saved recipes hold these keys, so a key never changes its meaning."""

ENGINES = {
    "custom": "polars_seq.measures.custom:CustomEngine",
    "edit": "polars_seq.measures.engines.edit_engine:EditEngine",
    "given": "polars_seq.measures.engines.given:GivenEngine",
    "ham": "polars_seq.measures.hamming:HammingEngine",
    "joint": "polars_seq.measures.engines.joint_engines:JointEngine",
    "normalised": "polars_seq.measures.normalising:NormalisedEngine",
    "om": "polars_seq.measures.engines.om_engine:OmEngine",
    "omstran": "polars_seq.measures.transition_matching:transition_engine",
    "prefix": "polars_seq.measures.prefixes:PrefixEngine",
    "shares": "polars_seq.measures.state_shares:SharesEngine",
    "subsequences": "polars_seq.measures.subsequences:SubsequenceEngine",
    "summed": "polars_seq.measures.engines.joint_engines:SummedEngine",
}
