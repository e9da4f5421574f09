-- Each row's k nearest other rows, from a view of pairs or from exported distances. Of equally
-- near rows, the earlier comes first. Only k pairs for each row are held at a time.
--     FROM seq_nearest_neighbors('careers_pairs', 'work_om', k := 3)
CREATE OR REPLACE TEMP MACRO seq_nearest_neighbors(pairs, distance, k := 5, id := 'id') AS TABLE
WITH _seq_others AS (
    SELECT
        row_a,
        row_b,
        COLUMNS(lambda c: lower(c) = lower(distance)) AS apart,
        COLUMNS(lambda c: lower(c) = lower('a_' || id)) AS person,
        COLUMNS(lambda c: lower(c) = lower('b_' || id)) AS other
    FROM query_table(pairs)
    WHERE row_a <> row_b
), _seq_nearest AS (
    SELECT
        row_a,
        first(person) AS person,
        min({'apart': apart, 'place': row_b, 'other': other}, k) AS nearest
    FROM _seq_others
    GROUP BY row_a
)
SELECT person AS "id", rank, near.other AS neighbor, near.apart AS "distance"
FROM (
    SELECT row_a, person, generate_subscripts(nearest, 1) AS rank, unnest(nearest) AS near
    FROM _seq_nearest
)
WHERE near.apart IS NOT NULL
ORDER BY row_a, rank;
