-- A run that saves a launch leaves an artifact too. tasks_check4 allowed one only for a build.
ALTER TABLE tasks DROP CONSTRAINT tasks_check4,
  ADD CONSTRAINT artifact_only_on_success CHECK (artifact IS NULL OR state = 'succeeded'),
  ADD CONSTRAINT built_has_artifact CHECK (kind <> 'build' OR state <> 'succeeded' OR artifact IS NOT NULL);
