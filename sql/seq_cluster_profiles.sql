-- For each cluster: its weighted size, the mean number of periods that its members spend in each
-- state, and that state's share of their observed time. Rows without a cluster or data are skipped.
--     FROM seq_cluster_profiles('careers', 'work', cluster := 'subtype')
CREATE OR REPLACE TEMP MACRO seq_cluster_profiles(tbl, sequence, cluster := 'cluster') AS TABLE
WITH _seq_people AS (
    FROM (
        SELECT
            COLUMNS(lambda c: lower(c) = lower(cluster)) AS grouped,
            COLUMNS(lambda c: lower(c) = lower(sequence)) AS states,
            _seq_weight AS weight
        FROM seq_weighted(tbl)
    )
    WHERE grouped IS NOT NULL AND weight > 0 AND (len(states) = 0 OR list_count(states) > 0)
), _seq_sizes AS (
    SELECT grouped, sum(weight) AS size FROM _seq_people GROUP BY grouped
), _seq_times AS (
    SELECT grouped, state, sum(weight) AS time
    FROM (SELECT grouped, unnest(states) AS state, weight FROM _seq_people)
    WHERE state IS NOT NULL
    GROUP BY grouped, state
)
SELECT
    grouped AS "cluster",
    size,
    state,
    time / size AS mean_time,
    time / sum(time) OVER (PARTITION BY grouped) AS share
FROM _seq_times JOIN _seq_sizes USING (grouped)
ORDER BY grouped, state;
