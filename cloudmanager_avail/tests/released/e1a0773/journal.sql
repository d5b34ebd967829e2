BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('5');
CREATE TABLE distrusted_devices (
	host VARCHAR(255) NOT NULL, 
	device VARCHAR(255) NOT NULL, 
	PRIMARY KEY (host, device)
);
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
INSERT INTO "events" VALUES(1,NULL,'2026-12-30 11:19:15.083368','order','operator set maintenance c3','operator',NULL);
INSERT INTO "events" VALUES(2,NULL,'2026-12-30 11:19:15.090423','order','operator set reserve c4','operator',NULL);
INSERT INTO "events" VALUES(3,1,'2026-12-30 11:19:15.311829','down','Nova shows it down','run-1','{"last_report": "2030-01-01T00:00:30"}');
INSERT INTO "events" VALUES(4,1,'2026-12-30 11:19:15.319118','verdict','lost (stale): its record on nfs1 has stopped','run-1','{"kind": "lost", "reason": "stale", "detail": "its record on nfs1 has stopped", "running": null, "expected": null, "storage": "nfs1", "attempts": 5, "evidence": [{"after": 0.0, "storage": "nfs1", "result": "baseline", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 5.1, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 10.2, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 15.3, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 20.4, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 25.5, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}], "testified": true, "witnesses": [{"witness": "record", "saw": "silent", "detail": "its record on nfs1 has stopped", "running": null, "expected": null}], "threshold": 100.0, "heard_ago": 66.1, "was_heard": true}');
INSERT INTO "events" VALUES(5,1,'2026-12-30 11:19:15.326361','verdict','lost (stale): its record on nfs1 has stopped','run-1','{"kind": "lost", "reason": "stale", "detail": "its record on nfs1 has stopped", "running": null, "expected": null, "storage": "nfs1", "attempts": 6, "evidence": [{"after": 0.0, "storage": "nfs1", "result": "baseline", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 5.1, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 10.2, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 15.3, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 20.4, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 25.5, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}, {"after": 26.1, "storage": "nfs1", "result": "same", "detail": "write 16 of 2030-03-17T17:47:10+00:00"}], "testified": true, "witnesses": [{"witness": "record", "saw": "silent", "detail": "its record on nfs1 has stopped", "running": null, "expected": null}], "threshold": 100.0, "heard_ago": 66.4, "was_heard": true, "last_look": true}');
INSERT INTO "events" VALUES(6,1,'2026-12-30 11:19:15.327648','fencing','1 host lost, max_down_hosts is 1: power it off and evacuate 3 servers','run-1',NULL);
INSERT INTO "events" VALUES(7,1,'2026-12-30 11:19:15.341393','evacuating','power-off confirmed: device bmc reads back off','run-1',NULL);
INSERT INTO "events" VALUES(8,1,'2026-12-30 11:19:15.343508','nova','forcing it down in Nova','run-1',NULL);
INSERT INTO "events" VALUES(9,1,'2026-12-30 11:19:15.349524','nova','disabling it in Nova','run-1',NULL);
INSERT INTO "events" VALUES(10,1,'2026-12-30 11:19:15.358242','move','server vm-1 (00000000-0000-0000-0000-000000000001): queued','run-1','{"server_id": "00000000-0000-0000-0000-000000000001", "outcome": "queued"}');
INSERT INTO "events" VALUES(11,1,'2026-12-30 11:19:15.365076','move','server vm-1 (00000000-0000-0000-0000-000000000001): evacuating','run-1','{"server_id": "00000000-0000-0000-0000-000000000001", "outcome": "sent"}');
INSERT INTO "events" VALUES(12,1,'2026-12-30 11:19:15.370365','move','server vm-2 (00000000-0000-0000-0000-000000000002): queued','run-1','{"server_id": "00000000-0000-0000-0000-000000000002", "outcome": "queued"}');
INSERT INTO "events" VALUES(13,1,'2026-12-30 11:19:15.370397','move','server vm-3 (00000000-0000-0000-0000-000000000003): queued','run-1','{"server_id": "00000000-0000-0000-0000-000000000003", "outcome": "queued"}');
INSERT INTO "events" VALUES(14,1,'2026-12-30 11:19:15.402558','move','server vm-1 (00000000-0000-0000-0000-000000000001): evacuated to c4, active','run-1','{"server_id": "00000000-0000-0000-0000-000000000001", "outcome": "moved"}');
INSERT INTO "events" VALUES(15,1,'2026-12-30 11:19:15.409530','move','server vm-2 (00000000-0000-0000-0000-000000000002): evacuating','run-1','{"server_id": "00000000-0000-0000-0000-000000000002", "outcome": "sent"}');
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
, obstacles VARCHAR(255) DEFAULT '' NOT NULL, fence_device VARCHAR(255), proof VARCHAR(64) DEFAULT '' NOT NULL, blocklisted TEXT, boot_id VARCHAR(64), segment VARCHAR(64), server_id VARCHAR(64));
INSERT INTO "incidents" VALUES(1,'c1','evacuating','','power-off confirmed: device bmc reads back off','lost','stale',1,1,1,1,NULL,NULL,'2026-12-30 11:19:15.309448',NULL,'','bmc','power',NULL,'0',NULL,NULL);
CREATE TABLE leader_report (
	epoch BIGINT NOT NULL, 
	data TEXT NOT NULL, 
	PRIMARY KEY (epoch)
);
CREATE TABLE leader_settings (
	name VARCHAR(512) NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "leader_settings" VALUES('[extra_availability_check] enabled','True');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] driver','storage');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] delay','5');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] attempts','2');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] instance_rate','100');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] max_down_hosts','1');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] blind_grace','0');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] read_timeout','5');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] patrol_interval','20');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] witnesses','record');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] answer_timeout','1');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] hang_grace','0');
INSERT INTO "leader_settings" VALUES('[extra_availability_check] hold_unheard','False');
INSERT INTO "leader_settings" VALUES('[node_tracker] enabled','True');
INSERT INTO "leader_settings" VALUES('[node_tracker] loop_time','5');
INSERT INTO "leader_settings" VALUES('[node_tracker] mutex','3');
INSERT INTO "leader_settings" VALUES('[node_tracker] down_after','0');
INSERT INTO "leader_settings" VALUES('[node_tracker] early_witnesses','1');
INSERT INTO "leader_settings" VALUES('[node_tracker] settle_time','600');
INSERT INTO "leader_settings" VALUES('[node_tracker] max_down_hosts','1');
INSERT INTO "leader_settings" VALUES('[host_tasks] allow_evacuate_host','True');
INSERT INTO "leader_settings" VALUES('[host_tasks] deny_evacuate','');
INSERT INTO "leader_settings" VALUES('[host_tasks] shared_disk_hosts','');
INSERT INTO "leader_settings" VALUES('[host_tasks] reserve_hosts','');
INSERT INTO "leader_settings" VALUES('[host_tasks] reserve_timeout','900');
INSERT INTO "leader_settings" VALUES('[host_tasks] power_off_delay','0');
INSERT INTO "leader_settings" VALUES('[host_tasks] evacuation_delay','0');
INSERT INTO "leader_settings" VALUES('[host_tasks] disk_lock_time','120');
INSERT INTO "leader_settings" VALUES('[host_tasks] evacuation_retries','2');
INSERT INTO "leader_settings" VALUES('[host_tasks] evacuation_retry_delay','30');
INSERT INTO "leader_settings" VALUES('[host_tasks] evacuation_timeout','600');
INSERT INTO "leader_settings" VALUES('[host_tasks] evacuation_concurrency','1');
INSERT INTO "leader_settings" VALUES('[journal] lease_time','15');
INSERT INTO "leader_settings" VALUES('[journal] keep_days','365');
INSERT INTO "leader_settings" VALUES('[fencing] methods','power');
INSERT INTO "leader_settings" VALUES('[fencing] watchdog_margin','10');
INSERT INTO "leader_settings" VALUES('[fencing] kdump_wait','0');
INSERT INTO "leader_settings" VALUES('[fencing] kdump_listen','0.0.0.0');
INSERT INTO "leader_settings" VALUES('[fencing] kdump_port','7410');
INSERT INTO "leader_settings" VALUES('[fencing] kdump_address','{host}');
INSERT INTO "leader_settings" VALUES('[instance_tasks] restart_crashed','False');
INSERT INTO "leader_settings" VALUES('[instance_tasks] restart_limit','3');
INSERT INTO "leader_settings" VALUES('[instance_tasks] restart_window','600');
INSERT INTO "leader_settings" VALUES('[power:bmc]','b498142d9cee');
CREATE TABLE lease (
	id INTEGER NOT NULL, 
	holder VARCHAR(255), 
	epoch BIGINT NOT NULL, 
	beat BIGINT NOT NULL, 
	duration FLOAT NOT NULL, 
	revision BIGINT NOT NULL, notifying BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "lease" VALUES(1,'run-1',1,116,15.0,2,1);
CREATE TABLE marks (
	kind VARCHAR(64) NOT NULL, 
	host VARCHAR(255) NOT NULL, 
	actor VARCHAR(255) NOT NULL, reason VARCHAR(255), since DATETIME, until DATETIME, 
	PRIMARY KEY (kind, host)
);
INSERT INTO "marks" VALUES('maintenance','c3','operator',NULL,NULL,NULL);
INSERT INTO "marks" VALUES('reserve','c4','operator',NULL,NULL,NULL);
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
	destination VARCHAR(255), cause VARCHAR(64) DEFAULT '' NOT NULL, after_action VARCHAR(255), queued_request VARCHAR(255), project_id VARCHAR(64), state_before VARCHAR(64), 
	PRIMARY KEY (incident_id, server_id), 
	FOREIGN KEY(incident_id) REFERENCES incidents (id)
);
INSERT INTO "moves" VALUES(1,'00000000-0000-0000-0000-000000000001','vm-1',5,NULL,'moved','evacuated to c4, active','active',1,0,'c4','','',NULL,NULL,'active');
INSERT INTO "moves" VALUES(1,'00000000-0000-0000-0000-000000000002','vm-2',5,NULL,'sent','evacuating','active',1,0,NULL,'','',NULL,NULL,'active');
INSERT INTO "moves" VALUES(1,'00000000-0000-0000-0000-000000000003','vm-3',5,NULL,'queued','queued',NULL,0,0,NULL,'',NULL,NULL,NULL,'active');
CREATE TABLE notifications (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	message_id VARCHAR(64) NOT NULL, 
	at DATETIME NOT NULL, 
	event_type VARCHAR(64) NOT NULL, 
	data TEXT NOT NULL
);
INSERT INTO "notifications" VALUES(1,'5a4924d1-b672-4894-a1a7-3e7487fce0c0','2026-12-30 11:19:15.311990','incident.opened','{"incident": {"id": 1, "host": "c1", "state": "watching", "cause": "", "obstacles": [], "detail": "Nova shows it down; checking", "verdict": "pending", "reason": "", "fenced": false, "approved_by": null, "confirmed_off_by": null, "opened_at": "2026-12-30T11:19:15Z", "closed_at": null, "proof": null, "blocklisted": [], "segment": null, "server_id": null, "orders": ["close"]}}');
INSERT INTO "notifications" VALUES(2,'2649ef47-cedc-4ac9-b6a6-cb7ecf2b8720','2026-12-30 11:19:15.341556','incident.fenced','{"incident": {"id": 1, "host": "c1", "state": "evacuating", "cause": "", "obstacles": [], "detail": "power-off confirmed: device bmc reads back off", "verdict": "lost", "reason": "stale", "fenced": true, "approved_by": null, "confirmed_off_by": null, "opened_at": "2026-12-30T11:19:15Z", "closed_at": null, "proof": "power", "blocklisted": [], "segment": null, "server_id": null, "orders": ["close"]}}');
INSERT INTO "notifications" VALUES(3,'e701f325-7168-4664-bd34-b3d4b83b4f05','2026-12-30 11:19:15.402685','server.moved','{"incident": {"id": 1, "host": "c1", "state": "evacuating", "cause": "", "obstacles": [], "detail": "power-off confirmed: device bmc reads back off", "verdict": "lost", "reason": "stale", "fenced": true, "approved_by": null, "confirmed_off_by": null, "opened_at": "2026-12-30T11:19:15Z", "closed_at": null, "proof": "power", "blocklisted": [], "segment": null, "server_id": null, "orders": ["close"]}, "server": {"id": "00000000-0000-0000-0000-000000000001", "name": "vm-1", "priority": 5, "outcome": "moved", "destination": "c4", "tries": 1, "detail": "evacuated to c4, active", "cause": "", "queued_request": null, "project": null}}');
CREATE INDEX ix_incidents_closed_at ON incidents (closed_at);
CREATE INDEX ix_incidents_host ON incidents (host);
CREATE INDEX ix_events_incident_id ON events (incident_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('incidents',1);
INSERT INTO "sqlite_sequence" VALUES('notifications',3);
COMMIT;
