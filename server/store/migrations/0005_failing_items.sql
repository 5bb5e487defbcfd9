-- The stored items at which the servers' background work has failed, or is working now. A try is
-- counted before it starts, so one that ends the server's process counts too.
CREATE TABLE failing_items (
  kind text NOT NULL CHECK (kind IN ('investigation', 'night', 'regression', 'job')),
  item bigint NOT NULL,
  tries integer NOT NULL DEFAULT 1,
  -- Why the last try failed. It is null if the try has not ended, or never did.
  error text,
  -- Null once the item has been set aside.
  retry_at timestamptz,
  PRIMARY KEY (kind, item)
);
