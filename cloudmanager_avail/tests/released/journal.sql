BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('1');
CREATE TABLE events (
	id INTEGER NOT NULL, 
	incident_id INTEGER, 
	at DATETIME NOT NULL, 
	kind VARCHAR(64) NOT NULL, 
	text TEXT NOT NULL, 
	actor VARCHAR(255) NOT NULL, 
	data TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(incident_id) REFERENCES incidents (id)
);
INSERT INTO "events" VALUES(1,1,'2026-12-27 05:56:34.153353','down','Nova shows it down','run-1','{"last_report": "2030-01-01T00:00:30"}');
INSERT INTO "events" VALUES(2,1,'2026-12-27 05:56:34.447779','verdict','alive (running): it writes to nfs1, and 1 of 1 VMs run (threshold 100%)','run-1','{"kind": "alive", "reason": "running", "detail": "it writes to nfs1, and 1 of 1 VMs run (threshold 100%)", "running": 1, "expected": 1, "storage": "nfs1", "attempts": 1, "evidence": [{"after": 0.0, "storage": "nfs1", "result": "baseline", "detail": "write 48 of 2030-03-17T17:48:15+00:00"}, {"after": 5.1, "storage": "nfs1", "result": "fresh", "detail": "write 51 of 2030-03-17T17:48:20+00:00"}], "testified": false, "threshold": 100.0, "was_heard": true}');
INSERT INTO "events" VALUES(3,1,'2026-12-27 05:56:34.640255','guard','left alone, and kept under watch','run-1',NULL);
INSERT INTO "events" VALUES(4,1,'2026-12-27 05:56:35.237233','closed','closed: Nova shows it up again','run-1',NULL);
INSERT INTO "events" VALUES(5,NULL,'2026-12-27 05:56:35.600231','order','operator set maintenance c3','operator',NULL);
INSERT INTO "events" VALUES(6,2,'2026-12-27 05:56:39.269219','down','Nova shows it down','run-1','{"last_report": "2030-01-01T00:02:10"}');
INSERT INTO "events" VALUES(7,3,'2026-12-27 05:56:39.288755','down','Nova shows it down','run-1','{"last_report": "2030-01-01T00:02:10"}');
INSERT INTO "events" VALUES(8,2,'2026-12-27 05:56:39.949410','verdict','lost (stale): its record on nfs1 has stopped','run-1','{"kind": "lost", "reason": "stale", "detail": "its record on nfs1 has stopped", "running": null, "expected": null, "storage": "nfs1", "attempts": 2, "evidence": [{"after": 0.0, "storage": "nfs1", "result": "baseline", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}, {"after": 5.1, "storage": "nfs1", "result": "same", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}, {"after": 10.2, "storage": "nfs1", "result": "same", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}], "testified": true, "threshold": 100.0, "was_heard": true}');
INSERT INTO "events" VALUES(9,3,'2026-12-27 05:56:39.958987','verdict','lost (stale): its record on nfs1 has stopped','run-1','{"kind": "lost", "reason": "stale", "detail": "its record on nfs1 has stopped", "running": null, "expected": null, "storage": "nfs1", "attempts": 2, "evidence": [{"after": 0.0, "storage": "nfs1", "result": "baseline", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}, {"after": 5.1, "storage": "nfs1", "result": "same", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}, {"after": 10.2, "storage": "nfs1", "result": "same", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}], "testified": true, "threshold": 100.0, "was_heard": true}');
INSERT INTO "events" VALUES(10,3,'2026-12-27 05:56:39.985928','guard','held: operator put it in maintenance. `incident approve 3` recovers it','run-1',NULL);
INSERT INTO "events" VALUES(11,2,'2026-12-27 05:56:40.054646','verdict','lost (stale): its record on nfs1 has stopped','run-1','{"kind": "lost", "reason": "stale", "detail": "its record on nfs1 has stopped", "running": null, "expected": null, "storage": "nfs1", "attempts": 3, "evidence": [{"after": 0.0, "storage": "nfs1", "result": "baseline", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}, {"after": 5.1, "storage": "nfs1", "result": "same", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}, {"after": 10.2, "storage": "nfs1", "result": "same", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}, {"after": 10.4, "storage": "nfs1", "result": "same", "detail": "write 70 of 2030-03-17T17:49:00+00:00"}], "testified": true, "threshold": 100.0, "was_heard": true}');
INSERT INTO "events" VALUES(12,2,'2026-12-27 05:56:40.087869','fencing','1 host lost, max_down_hosts is 1: power it off and evacuate 3 servers','run-1',NULL);
INSERT INTO "events" VALUES(13,2,'2026-12-27 05:56:40.323203','evacuating','power-off confirmed: device bmc reads back off','run-1',NULL);
INSERT INTO "events" VALUES(14,2,'2026-12-27 05:56:40.364485','nova','forcing it down in Nova','run-1',NULL);
INSERT INTO "events" VALUES(15,2,'2026-12-27 05:56:40.411878','nova','disabling it in Nova','run-1',NULL);
INSERT INTO "events" VALUES(16,2,'2026-12-27 05:56:40.569088','move','server vm-1 (00000000-0000-0000-0000-000000000001): queued','run-1','{"server_id": "00000000-0000-0000-0000-000000000001", "outcome": "queued"}');
INSERT INTO "events" VALUES(17,2,'2026-12-27 05:56:40.571927','move','server vm-2 (00000000-0000-0000-0000-000000000002): queued','run-1','{"server_id": "00000000-0000-0000-0000-000000000002", "outcome": "queued"}');
INSERT INTO "events" VALUES(18,2,'2026-12-27 05:56:40.606728','move','server vm-3 (00000000-0000-0000-0000-000000000003): queued','run-1','{"server_id": "00000000-0000-0000-0000-000000000003", "outcome": "queued"}');
INSERT INTO "events" VALUES(19,2,'2026-12-27 05:56:40.682841','move','server vm-1 (00000000-0000-0000-0000-000000000001): evacuating','run-1','{"server_id": "00000000-0000-0000-0000-000000000001", "outcome": "sent"}');
INSERT INTO "events" VALUES(20,2,'2026-12-27 05:56:41.105149','move','server vm-1 (00000000-0000-0000-0000-000000000001): evacuated to c4, active','run-1','{"server_id": "00000000-0000-0000-0000-000000000001", "outcome": "moved"}');
INSERT INTO "events" VALUES(21,2,'2026-12-27 05:56:41.160143','move','server vm-2 (00000000-0000-0000-0000-000000000002): evacuating','run-1','{"server_id": "00000000-0000-0000-0000-000000000002", "outcome": "sent"}');
CREATE TABLE incidents (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	host VARCHAR(255) NOT NULL, 
	state VARCHAR(64) NOT NULL, 
	cause VARCHAR(64) NOT NULL, 
	detail TEXT NOT NULL, 
	verdict VARCHAR(64) NOT NULL, 
	reason VARCHAR(64) NOT NULL, 
	fenced BOOLEAN NOT NULL, 
	forced_down BOOLEAN NOT NULL, 
	disabled BOOLEAN NOT NULL, 
	counted BOOLEAN NOT NULL, 
	approved_by VARCHAR(255), 
	confirmed_off_by VARCHAR(255), 
	opened_at DATETIME NOT NULL, 
	closed_at DATETIME
);
INSERT INTO "incidents" VALUES(1,'c2','closed','returned','Nova shows it up again','alive','running',0,0,0,1,NULL,NULL,'2026-12-27 05:56:34.124087','2026-12-27 05:56:35.236122');
INSERT INTO "incidents" VALUES(2,'c1','evacuating','','power-off confirmed: device bmc reads back off','lost','stale',1,1,1,1,NULL,NULL,'2026-12-27 05:56:39.267789',NULL);
INSERT INTO "incidents" VALUES(3,'c3','held','maintenance','held: operator put it in maintenance. `incident approve 3` recovers it','lost','stale',0,0,0,1,NULL,NULL,'2026-12-27 05:56:39.283445',NULL);
CREATE TABLE lease (
	id INTEGER NOT NULL, 
	holder VARCHAR(255), 
	epoch BIGINT NOT NULL, 
	beat BIGINT NOT NULL, 
	duration FLOAT NOT NULL, 
	revision BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "lease" VALUES(1,'run-1',1,231,15.0,1);
CREATE TABLE marks (
	kind VARCHAR(64) NOT NULL, 
	host VARCHAR(255) NOT NULL, 
	actor VARCHAR(255) NOT NULL, 
	PRIMARY KEY (kind, host)
);
INSERT INTO "marks" VALUES('maintenance','c3','operator');
CREATE TABLE moves (
	incident_id INTEGER NOT NULL, 
	server_id VARCHAR(64) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	priority INTEGER NOT NULL, 
	server_group VARCHAR(64), 
	outcome VARCHAR(64) NOT NULL, 
	detail TEXT NOT NULL, 
	wanted_state VARCHAR(64), 
	tries INTEGER NOT NULL, 
	after_migration INTEGER NOT NULL, 
	destination VARCHAR(255), 
	PRIMARY KEY (incident_id, server_id), 
	FOREIGN KEY(incident_id) REFERENCES incidents (id)
);
INSERT INTO "moves" VALUES(2,'00000000-0000-0000-0000-000000000001','vm-1',5,NULL,'moved','evacuated to c4, active','active',1,0,'c4');
INSERT INTO "moves" VALUES(2,'00000000-0000-0000-0000-000000000002','vm-2',5,NULL,'sent','evacuating','active',1,0,NULL);
INSERT INTO "moves" VALUES(2,'00000000-0000-0000-0000-000000000003','vm-3',5,NULL,'queued','queued',NULL,0,0,NULL);
CREATE INDEX ix_incidents_closed_at ON incidents (closed_at);
CREATE INDEX ix_incidents_host ON incidents (host);
CREATE INDEX ix_events_incident_id ON events (incident_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('incidents',3);
COMMIT;
