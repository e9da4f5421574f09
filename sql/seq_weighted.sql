-- A table's rows with _seq_weight: frequency weights as they are, sampling weights scaled to
-- mean 1, and otherwise 1. In a stack of m imputations, each copy has 1/m of that. _seq_axis
-- stands in for an absent time axis, which seq_periods refuses.
--     FROM seq_weighted('careers')
CREATE OR REPLACE TEMP MACRO seq_weighted(tbl) AS TABLE
WITH _seq_padded AS NOT MATERIALIZED (
    FROM query_table(tbl)
    UNION ALL BY NAME
    -- No rows: this only supplies the columns that the table lacks.
    SELECT
        NULL::DOUBLE AS seq_weight,
        NULL::DOUBLE AS seq_count,
        NULL::INTEGER AS seq_imputation,
        NULL::VARCHAR AS seq_stack,
        NULL::ENUM('') AS _seq_axis
    WHERE false
), _seq_stack AS (
    SELECT
        greatest(count(DISTINCT seq_imputation), 1) AS m,
        count(seq_imputation) AS n_rows,
        TRY_CAST(string_split(max(seq_stack), ' x ') AS BIGINT[]) AS made
    FROM _seq_padded
), _seq_copies AS (
    SELECT
        CASE
            WHEN m < made[1] AND n_rows BETWEEN 1 AND m * made[2] - 1 THEN error(
                'A filter has left some imputations without a row, so it is unclear how much of '
                || 'a person a row is. Keep all the rows, or drop seq_imputation if you chose one.'
            )
            ELSE m
        END
    FROM _seq_stack
)
SELECT
    *,
    coalesce(seq_count, seq_weight / (SELECT avg(seq_weight) FROM _seq_padded), 1)
        / (FROM _seq_copies) AS _seq_weight
FROM _seq_padded;
