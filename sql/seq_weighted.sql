-- A table's rows with _seq_weight: frequency weights as they are, sampling weights scaled to
-- mean 1, and otherwise 1. _seq_axis is a time axis to fall back on.
--     FROM seq_weighted('careers')
CREATE OR REPLACE TEMP MACRO seq_weighted(tbl) AS TABLE
WITH _seq_padded AS NOT MATERIALIZED (
    FROM query_table(tbl)
    UNION ALL BY NAME
    -- No rows: this only supplies the columns that the table lacks.
    SELECT NULL::DOUBLE AS seq_weight, NULL::DOUBLE AS seq_count, NULL::ENUM('1') AS _seq_axis
    WHERE false
)
SELECT
    *,
    coalesce(seq_count, seq_weight / (SELECT avg(seq_weight) FROM _seq_padded), 1) AS _seq_weight
FROM _seq_padded;
