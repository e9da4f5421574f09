-- The rows that flag_deviant marked, each cluster's farthest from the medoid first. An outlier is
-- noise, far from everything; a peculiar case is far from its cluster's core, but has neighbours.
--     FROM seq_deviant_cases('careers')
CREATE OR REPLACE TEMP MACRO seq_deviant_cases(tbl, cluster := 'cluster', prefix := '') AS TABLE
WITH _seq_flagged AS (
    SELECT
        *,
        COLUMNS(lambda c: lower(c) = lower(cluster)) AS _seq_cluster,
        COLUMNS(lambda c: lower(c) = lower(prefix || 'medoid_distance')) AS _seq_distance,
        COLUMNS(lambda c: lower(c) = lower(prefix || 'noise')) AS _seq_noise
    FROM query_table(tbl)
    WHERE COLUMNS(lambda c: lower(c) = lower(prefix || 'deviant'))
)
SELECT
    * EXCLUDE (_seq_cluster, _seq_distance, _seq_noise),
    CASE WHEN _seq_noise THEN 'outlier' ELSE 'peculiar' END AS deviant_kind,
    rank() OVER (PARTITION BY _seq_cluster ORDER BY _seq_distance DESC) AS deviant_rank
FROM _seq_flagged
ORDER BY _seq_cluster, _seq_distance DESC;
