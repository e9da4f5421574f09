-- The weighted count of each state in each period, and its share of the people who have a state
-- then. Missing states are skipped, and a count of 0 has no row.
--     FROM seq_state_distribution('careers', 'work')
CREATE OR REPLACE TEMP MACRO seq_state_distribution(tbl, sequence) AS TABLE
WITH _seq_people AS (
    SELECT
        COLUMNS(lambda c: lower(c) = lower(sequence)) AS states,
        struct_extract(
            row(*COLUMNS(lambda c: lower(c) IN (lower(sequence) || '_start', '_seq_axis'))), 1
        ) AS start,
        _seq_weight AS weight
    FROM seq_weighted(tbl)
), _seq_cells AS (
    SELECT
        unnest(states) AS state,
        generate_subscripts(states, 1) + coalesce(enum_code(start), 0) AS step,
        start,
        weight
    FROM _seq_people
)
SELECT
    step,
    seq_periods(first(start))[step] AS period,
    state,
    sum(weight) AS count,
    sum(weight) / sum(sum(weight)) OVER (PARTITION BY step) AS share
FROM _seq_cells
WHERE state IS NOT NULL AND weight > 0
GROUP BY step, state
ORDER BY step, state;
