-- The labels of a time axis, given its column. Without an axis, the periods are unknown.
--     SELECT seq_periods(work_start) FROM careers
CREATE OR REPLACE TEMP MACRO seq_periods(start) AS
CASE
    WHEN enum_range(start) = [''] THEN error(
        'The sequences have no time axis. Keep their _start column in the table or, if they all '
        || 'start together, call seq.time_axis(start=1) first.'
    )
    ELSE enum_range(start)
END;
