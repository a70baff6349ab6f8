CREATE TABLE outfitter_alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT outfitter_alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "outfitter_alembic_version" VALUES('1');
CREATE TABLE outfitter_deploys (
	node_id INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (node_id),
	FOREIGN KEY(node_id) REFERENCES nodes (id) ON DELETE CASCADE
);
INSERT INTO "outfitter_deploys" VALUES(1,'{"ironic_object.name": "OutfitterDeploy", "ironic_object.namespace": "ironic", "ironic_object.version": "1.0", "ironic_object.data": {"node_id": 1, "uuid": "8862c88b-627b-45a5-8803-151c5d3254e6", "started_at": "2026-12-29T11:22:25Z", "finished_at": "2026-12-29T11:22:26Z", "result": "succeeded", "error": null, "traits": ["CUSTOM_QUIET"], "templates": [{"name": "CUSTOM_SMT_OFF"}], "user_steps": [], "steps": [{"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "LogicalProc", "value": "Disabled"}]}, "priority": 110, "source": "CUSTOM_SMT_OFF", "verified": true, "note": null}, {"interface": "deploy", "step": "deploy", "args": {}, "priority": 100, "source": "driver", "verified": true, "note": null}], "step_index": 1}}');
INSERT INTO "outfitter_deploys" VALUES(2,'{"ironic_object.name": "OutfitterDeploy", "ironic_object.namespace": "ironic", "ironic_object.version": "1.0", "ironic_object.data": {"node_id": 2, "uuid": "0a7725d1-a1e1-44af-af1e-b82a01a7aa4c", "started_at": "2026-12-29T11:22:26Z", "finished_at": "2026-12-29T11:22:26Z", "result": "failed", "error": "Deploy step bios.apply_configuration failed with ValueError: ****** is too short.", "traits": ["CUSTOM_LOCKED"], "templates": [{"name": "CUSTOM_LOCKED"}], "user_steps": [], "steps": [{"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "SetupPassword", "value": "******"}]}, "priority": 120, "source": "CUSTOM_LOCKED", "verified": true, "note": null}, {"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "BootMode", "value": "Uefi"}]}, "priority": 110, "source": "CUSTOM_LOCKED", "verified": true, "note": null}, {"interface": "deploy", "step": "deploy", "args": {}, "priority": 100, "source": "driver", "verified": true, "note": null}], "step_index": 0}}');
INSERT INTO "outfitter_deploys" VALUES(3,'{"ironic_object.name": "OutfitterDeploy", "ironic_object.namespace": "ironic", "ironic_object.version": "1.0", "ironic_object.data": {"node_id": 3, "uuid": "34f00df6-ce3c-40b0-bdb0-e4d85ea179b6", "started_at": "2026-12-29T11:22:26Z", "finished_at": null, "result": "running", "error": null, "traits": ["CUSTOM_LOCKED"], "templates": [{"name": "CUSTOM_LOCKED", "steps": [{"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "SetupPassword", "value": "hunter2"}]}, "priority": 120}, {"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "BootMode", "value": "Uefi"}]}, "priority": 110}]}], "user_steps": [{"interface": "deploy", "step": "deploy", "args": {}, "priority": 100}], "steps": [{"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "SetupPassword", "value": "******"}]}, "priority": 120, "source": "CUSTOM_LOCKED", "verified": true, "note": null}, {"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "BootMode", "value": "Uefi"}]}, "priority": 110, "source": "CUSTOM_LOCKED", "verified": true, "note": null}, {"interface": "deploy", "step": "deploy", "args": {}, "priority": 100, "source": "user", "verified": true, "note": null}], "step_index": null}}');
CREATE TABLE outfitter_template_aliases (
	deploy_template_id INTEGER NOT NULL,
	alias VARCHAR(255) NOT NULL,
	PRIMARY KEY (deploy_template_id, alias),
	FOREIGN KEY(deploy_template_id) REFERENCES deploy_templates (id) ON DELETE CASCADE
);
INSERT INTO "outfitter_template_aliases" VALUES(1,'CUSTOM_QUIET');
INSERT INTO "outfitter_template_aliases" VALUES(1,'HW_CPU_X86_VMX');
