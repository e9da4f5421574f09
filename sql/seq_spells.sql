-- A row for each run of one state: its number within the person, its first and last period, and
-- its duration. A run of missing states is a spell whose state is NULL.
--     FROM seq_spells('careers', 'work', id := 'person')
CREATE OR REPLACE TEMP MACRO seq_spells(tbl, sequence, id := 'id') AS TABLE
WITH _seq_people AS (
    SELECT
        COLUMNS(lambda c: lower(c) = lower(id)) AS person,
        COLUMNS(lambda c: lower(c) = lower(sequence)) AS states,
        struct_extract(
            row(*COLUMNS(lambda c: lower(c) IN (lower(sequence) || '_start', '_seq_axis'))), 1
        ) AS origin
    FROM seq_weighted(tbl)
), _seq_changes AS (
    SELECT
        *,
        list_filter(
            range(1, len(states) + 1),
            lambda t: t = 1 OR states[t] IS DISTINCT FROM states[t - 1]
        ) AS firsts
    FROM _seq_people
), _seq_runs AS (
    SELECT
        person,
        origin,
        coalesce(enum_code(origin), 0) AS shift,
        generate_subscripts(firsts, 1) AS spell,
        unnest(list_select(states, firsts)) AS state,
        unnest(firsts) AS opens,
        unnest(list_append(firsts, len(states) + 1)[2:]) - 1 AS closes
    FROM _seq_changes
)
SELECT
    person AS "id",
    spell,
    state,
    seq_periods(origin)[opens + shift] AS start,
    seq_periods(origin)[closes + shift] AS "end",
    closes - opens + 1 AS duration
FROM _seq_runs;
