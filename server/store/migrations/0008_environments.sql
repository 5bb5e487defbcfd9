ALTER TABLE entries ADD COLUMN environment text NOT NULL DEFAULT '';
