-- A ledger of format 1, which every later release has to open.
BEGIN TRANSACTION;
CREATE TABLE devices (id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO "devices" VALUES('one','{"address": "0000:81:00.0", "model": "1b36:0010", "serial": "S1", "resource_class": "CUSTOM_NVME", "flagged": true, "in_placement": true, "managed": true, "id": "one", "state": "dirty", "since": "2026-12-25T17:25:40Z", "reason": "Clean 1 of 3 failed.", "present": true, "provider": "provider", "instance_id": "server", "project_id": "project", "confirmed": {"provider": "provider", "resource_class": "CUSTOM_NVME", "generation": 7}, "to_clean": true, "attempts": 1, "displaced": false}');
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    record TEXT NOT NULL,
    unsent INTEGER NOT NULL
);
INSERT INTO "events" VALUES(1,'one','{"time": "2026-12-25T17:25:40Z", "state": "dirty", "reason": "Clean 1 of 3 failed.", "address": "0000:81:00.0", "serial": "S1", "resource_class": "CUSTOM_NVME", "instance_id": "server", "project_id": "project", "user_id": null, "clean": {"started_at": "2026-12-25T17:25:40Z", "finished_at": "2026-12-25T17:25:40Z", "result": "failed", "method": null}}',1);
CREATE INDEX events_of_device ON events (device);
CREATE INDEX events_unsent ON events (id) WHERE unsent;
COMMIT;
PRAGMA user_version = 1;
