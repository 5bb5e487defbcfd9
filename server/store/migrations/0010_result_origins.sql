-- The number of a CodeOrigin, or null for a kernel of the benchmark's build.
ALTER TABLE results ADD origin smallint;
