-- Each row's k nearest other rows, from a view of pairs or from exported distances. Of equally
-- near rows, the earlier comes first. Only k pairs for each row are held at a time.
--     FROM seq_nearest_neighbors('careers_pairs', 'work_om', k := 3)
CREATE OR REPLACE TEMP MACRO seq_nearest_neighbors(pairs, distance, k := 5, id := 'id') AS TABLE
WITH _seq_others AS (
    SELECT
        a_position,
        b_position,
        COLUMNS(lambda c: lower(c) = lower(distance)) AS apart,
        COLUMNS(lambda c: lower(c) = lower('a_' || id)) AS person,
        COLUMNS(lambda c: lower(c) = lower('b_' || id)) AS other
    FROM query_table(pairs)
    WHERE a_position <> b_position
), _seq_nearest AS (
    SELECT
        a_position,
        first(person) AS person,
        min({'apart': apart, 'place': b_position, 'other': other}, k) AS nearest
    FROM _seq_others
    GROUP BY a_position
)
SELECT person AS "id", rank, near.other AS neighbor, near.apart AS "distance"
FROM (
    SELECT a_position, person, generate_subscripts(nearest, 1) AS rank, unnest(nearest) AS near
    FROM _seq_nearest
)
WHERE near.apart IS NOT NULL
ORDER BY a_position, rank;
