-- The weighted count of each pair of states that are `lag` periods apart, and its share of the
-- pairs out of the first state. Missing states are skipped, and a count of 0 has no row.
--     FROM seq_transitions('careers', 'work', lag := 12)
CREATE OR REPLACE TEMP MACRO seq_transitions(tbl, sequence, lag := 1) AS TABLE
WITH _seq_people AS (
    SELECT COLUMNS(lambda c: lower(c) = lower(sequence)) AS states, _seq_weight AS weight
    FROM seq_weighted(tbl)
), _seq_steps AS (
    SELECT
        unnest(states) AS from_state,
        unnest(states[CASE WHEN lag >= 1 THEN lag + 1 ELSE error('lag must be 1 or more') END:])
            AS to_state,
        weight
    FROM _seq_people
)
SELECT
    from_state,
    to_state,
    sum(weight) AS count,
    sum(weight) / sum(sum(weight)) OVER (PARTITION BY from_state) AS rate
FROM _seq_steps
WHERE from_state IS NOT NULL AND to_state IS NOT NULL AND weight > 0
GROUP BY from_state, to_state
ORDER BY from_state, to_state;
