-- Each row's k nearest other rows, from a view of pairs or from exported distances. Of equally
-- near rows, the earlier comes first. Only k pairs for each row are held at a time. In a stack,
-- neighbours are of the same imputation.
--     FROM seq_nearest_neighbors('careers_pairs', 'work_om', k := 3)
CREATE OR REPLACE TEMP MACRO seq_nearest_neighbors(pairs, distance, k := 5, id := 'id') AS TABLE
WITH _seq_others AS (
    SELECT
        row_a,
        row_b,
        COLUMNS(lambda c: lower(c) = lower(distance)) AS apart,
        COLUMNS(lambda c: lower(c) = lower('a_' || id)) AS person,
        COLUMNS(lambda c: lower(c) = lower('b_' || id)) AS other,
        -- The row is listed only because COLUMNS must match something.
        list_sum([*COLUMNS(lambda c: c IN ('row_a', 'a_seq_imputation'))]) - row_a AS imputation_a,
        list_sum([*COLUMNS(lambda c: c IN ('row_b', 'b_seq_imputation'))]) - row_b AS imputation_b
    FROM query_table(pairs)
    WHERE row_a <> row_b
), _seq_nearest AS (
    SELECT
        row_a,
        first(person) AS person,
        min({'apart': apart, 'place': row_b, 'other': other}, k) AS nearest
    FROM _seq_others
    WHERE imputation_a = imputation_b
    GROUP BY row_a
)
SELECT person AS "id", rank, near.other AS neighbor, near.apart AS "distance"
FROM (
    SELECT row_a, person, generate_subscripts(nearest, 1) AS rank, unnest(nearest) AS near
    FROM _seq_nearest
)
WHERE near.apart IS NOT NULL
ORDER BY row_a, rank;
