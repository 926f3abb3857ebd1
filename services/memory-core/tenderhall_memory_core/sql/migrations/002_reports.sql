-- Whether federation has yet to hear what a run taught. It counts changes, so that one made meanwhile is not lost.
ALTER TABLE runs ADD COLUMN unreported integer NOT NULL DEFAULT 0;
UPDATE runs SET unreported = 1 WHERE tender <> '' AND slept_on <> '';
CREATE INDEX ON runs (event) WHERE unreported > 0;
