ALTER TABLE entries ADD COLUMN environment text NOT NULL DEFAULT '';

ALTER TABLE regressions DROP CONSTRAINT regressions_blame_check,
  ADD CONSTRAINT known_blame CHECK (blame IN ('', 'code', 'driver', 'environment', 'gpu', 'machine'));
