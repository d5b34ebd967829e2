---
namespace: cloudmanager
name: avail
version: 0.1.0
readme: README.md
authors:
  - The cloudmanager-avail developers
description: Installs cloudmanager-avail, which recovers lost OpenStack compute hosts
license:
  - Apache-2.0
tags:
  - cloud
  - infrastructure
dependencies:
  community.mysql: ">=3.10.0"
  openstack.cloud: ">=2.2.0"
