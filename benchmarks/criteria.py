"""Each quality criterion's name in R's WeightedCluster, which Sequenzo uses too."""

R_NAMES = {
    "point_biserial": "PBC",
    "hubert_gamma": "HG",
    "hubert_somers": "HGSD",
    "hubert_c": "HC",
    "silhouette": "ASW",
    "silhouette_weighted": "ASWw",
    "pseudo_f": "CH",
    "pseudo_r2": "R2",
    "pseudo_f_sq": "CHsq",
    "pseudo_r2_sq": "R2sq",
}
