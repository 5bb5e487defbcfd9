-- Why one benchmark of an imported file failed. Such a result has no figures.
ALTER TABLE results ADD broken text;
-- Null for an import of release 0.1.0, which any submitter may remove.
ALTER TABLE imports ADD submitter text;

ALTER TABLE members
  -- The series ended without recovering.
  ADD gone_at timestamptz,
  ADD ended_at timestamptz GENERATED ALWAYS AS (coalesce(recovered_at, gone_at)) STORED,
  -- For imported results, the stage of the search that found it.
  ADD stage integer NOT NULL DEFAULT -1,
  -- `after` as it was found, once a partial recovery has changed it.
  ADD first_after double precision,
  ADD CHECK (recovered_at IS NULL OR gone_at IS NULL);

-- The headline with which it was announced. A regression that has one is never deleted.
ALTER TABLE regressions ADD announcement text;
UPDATE regressions SET announcement = 'a change for the worse.'
WHERE 'regression-' || id IN (SELECT subject FROM deliveries);
-- Its events have told of its withdrawal.
ALTER TABLE regressions ADD withdrawn boolean NOT NULL DEFAULT false;

-- Triage could keep a regression open after it had recovered.
WITH closed AS (
  UPDATE regressions SET state = 'fixed', closed_itself = true
  WHERE state <> 'fixed'
    AND NOT EXISTS (SELECT FROM members WHERE regression_id = regressions.id AND recovered_at IS NULL)
  RETURNING id)
INSERT INTO regression_events (regression_id, author, state, note)
SELECT id, '', 'fixed', 'None of its kernels is still worse.' FROM closed;

-- These two now sum up only the kernels that are still bad, while there are any.
UPDATE regressions SET (ratio, seconds_lost) = (
  SELECT max(ratio), coalesce(sum(lost), 0) FROM (
    SELECT max(members.ratio) AS ratio, max(members.seconds_lost) AS lost
    FROM members JOIN series ON series.id = series_id JOIN tracks ON tracks.id = series.track_id
    WHERE regression_id = regressions.id AND recovered_at IS NULL GROUP BY benchmark, name) AS kernels)
WHERE state <> 'fixed';

-- When next_at was worked out. If that is in the future, the clock has been put back.
ALTER TABLE sweeps ADD scheduled_at timestamptz NOT NULL DEFAULT 'infinity';
ALTER TABLE sweeps ALTER scheduled_at SET DEFAULT farm_now();
