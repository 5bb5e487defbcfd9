-- A blob that has parts has no chunks. Its bytes are those of its parts, which have no parts
-- themselves. Large trees are stored in this way, so that similar trees share most of their parts.
-- The rows of tree_files then belong to the parts, and not to the whole tree.
ALTER TABLE blobs ADD has_parts boolean NOT NULL DEFAULT false;

CREATE TABLE blob_parts (
  whole_id bigint NOT NULL REFERENCES blobs ON DELETE CASCADE,
  part_id bigint NOT NULL REFERENCES blobs,
  position integer NOT NULL,
  PRIMARY KEY (whole_id, position)
);
CREATE INDEX blob_parts_by_part ON blob_parts (part_id);
