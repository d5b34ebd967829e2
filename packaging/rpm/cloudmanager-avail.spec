# requirements.txt is the controller's; the agent must not pull it in.
%{?python_disable_dependency_generator}

%global purpose %{expand:
When Nova shows a compute host down, cloudmanager-avail asks shared storage
whether its virtual machines still run, and powers off and evacuates only a
host that is really lost.}
%global enabled %{_datadir}/openstack-dashboard/openstack_dashboard/local/enabled
%global completions %{_datadir}/bash-completion/completions

Name:           cloudmanager-avail
Version:        0.1.0
Release:        1%{?dist}
Summary:        Host recovery for OpenStack Nova
License:        Apache-2.0
Source0:        cloudmanager_avail-%{version}.tar.gz
# Scriptlets are written before Source0 is unpacked.
Source1:        cloudmanager-avail.sysusers
BuildArch:      noarch

BuildRequires:  pyproject-rpm-macros
BuildRequires:  python3-alembic
BuildRequires:  python3-cliff
BuildRequires:  python3-devel
BuildRequires:  python3-hypothesis
BuildRequires:  python3-keystoneauth1
BuildRequires:  python3-libvirt
BuildRequires:  python3-novaclient
BuildRequires:  python3-oslo-config
BuildRequires:  python3-oslo-db
BuildRequires:  python3-oslo-log
BuildRequires:  python3-oslo-service
BuildRequires:  python3-oslo-utils
BuildRequires:  python3-pbr
BuildRequires:  python3-pip
BuildRequires:  python3-prometheus_client
BuildRequires:  python3-pytest
BuildRequires:  python3-pyyaml
BuildRequires:  python3-setuptools
BuildRequires:  python3-sphinx
BuildRequires:  python3-sqlalchemy
BuildRequires:  python3-stevedore
BuildRequires:  python3-sushy
BuildRequires:  python3-wheel
BuildRequires:  systemd-rpm-macros

%description %{purpose}

%package -n python3-%{name}
Summary:        Host recovery for OpenStack Nova - library
Requires:       python3-oslo-config >= 9.7.1
Requires:       python3-oslo-log >= 7.1.0
Requires:       python3-stevedore >= 5.4.1
Suggests:       python3-rados

%description -n python3-%{name} %{purpose}

This package has the Python library, and the check as a task for Masakari.

%package common
Summary:        Host recovery for OpenStack Nova - common files
Requires:       python3-%{name} = %{version}-%{release}
Requires:       python3-oslo-service >= 4.1.1
%{?sysusers_requires_compat}

%description common %{purpose}

This package has the system users, the configuration and the examples.

%package agent
Summary:        Host recovery for OpenStack Nova - agent
Requires:       %{name}-common = %{version}-%{release}
Requires:       python3-libvirt

%description agent %{purpose}

This package is for compute hosts, and writes their VM states to the storage.

%package controller
Summary:        Host recovery for OpenStack Nova - controller
Requires:       %{name}-common = %{version}-%{release}
Requires:       python3-PyMySQL
Requires:       python3-alembic >= 1.13.2
Requires:       python3-amqp >= 5.3.1
Requires:       python3-cliff >= 4.9.1
Requires:       python3-keystoneauth1 >= 5.10.0
Requires:       python3-novaclient >= 18.9.0
Requires:       python3-oslo-db >= 17.2.1
Requires:       python3-oslo-utils >= 8.2.0
Requires:       python3-prometheus_client >= 0.21.1
Requires:       python3-pyyaml
Requires:       python3-sqlalchemy >= 2.0.40
Requires:       python3-sushy >= 5.5.0
Suggests:       fence-agents-all
Suggests:       python3-rbd
Suggests:       ipmitool

%description controller %{purpose}

This package has the controller and the command line.

%package api
Summary:        Host recovery for OpenStack Nova - API
Requires:       %{name}-controller = %{version}-%{release}
Requires:       python3-cheroot >= 10.0.1
Requires:       python3-flask >= 3.1.1
Requires:       python3-flask-openapi3 >= 4.1.0
Requires:       python3-keystonemiddleware >= 10.9.0
Requires:       python3-microversion-parse >= 1.0.1
Requires:       python3-oslo-context >= 5.7.1
Requires:       python3-oslo-middleware >= 6.3.1
Requires:       python3-oslo-policy >= 4.5.1
Requires:       python3-pydantic >= 2.10.6
Requires:       python3-webob >= 1.8.9

%description api %{purpose}

This package has the API, which Keystone guards.

%package client
Summary:        Host recovery for OpenStack Nova - client
Requires:       python3-%{name} = %{version}-%{release}
Requires:       python3-openstackclient >= 7.4.0

%description client %{purpose}

This package gives the openstack command its availability commands.

%package dashboard
Summary:        Host recovery for OpenStack Nova - dashboard
Requires:       python3-%{name} = %{version}-%{release}
Requires:       openstack-dashboard >= 25.3.0

%description dashboard %{purpose}

This package enables the Availability pages in Horizon.

%package notifications
Summary:        Host recovery for OpenStack Nova - notifications
Requires:       %{name}-controller = %{version}-%{release}
Requires:       python3-oslo-messaging >= 16.1.0

%description notifications %{purpose}

This package lets the controller send notifications.

%prep
%autosetup -n cloudmanager_avail-%{version}

%build
export PBR_VERSION=%{version}
%pyproject_wheel
PYTHONPATH=$PWD packaging/common/generate

%install
%pyproject_install
rm -r %{buildroot}%{python3_sitelib}/cloudmanager_avail/tests
install -d %{buildroot}%{_sharedstatedir}/%{name}{,-agent} \
    %{buildroot}%{_sysconfdir}/%{name}/%{name}.conf.d
install -Dpm644 -t %{buildroot}%{_sysconfdir}/%{name} packaging/common/*.conf
install -Dpm644 %{SOURCE1} %{buildroot}%{_sysusersdir}/%{name}.conf
install -Dpm644 -t %{buildroot}%{_unitdir} packaging/systemd/*
install -Dpm644 -t %{buildroot}%{_udevrulesdir} packaging/common/*.rules
install -Dpm644 -t %{buildroot}%{completions} build/generated/completions/*
install -Dpm644 -t %{buildroot}%{_mandir}/man1 build/generated/man/*.1
install -Dpm644 -t %{buildroot}%{_mandir}/man8 build/generated/man/*.8
install -Dpm644 -t %{buildroot}%{_datadir}/%{name}/scenarios etc/scenarios/*
install -Dpm644 -t %{buildroot}%{_datadir}/%{name} \
    build/generated/*.sample etc/%{name}/*.example etc/prometheus/alerts.yml \
    etc/grafana/dashboard.json
install -Dpm644 -t %{buildroot}%{enabled} \
    cloudmanager_avail/dashboard/enabled/_60_availability.py

%check
PYTHONPATH=$PWD %{python3} -m pytest -q cloudmanager_avail/tests/unit

%pre common
%sysusers_create_compat %{SOURCE1}

%post agent
%systemd_post %{name}-agent.service

%preun agent
%systemd_preun %{name}-agent.service %{name}-libvirt.socket %{name}-libvirt.service

%postun agent
%systemd_postun_with_restart %{name}-agent.service

%post controller
%systemd_post %{name}-controller.service

%preun controller
%systemd_preun %{name}-controller.service

%postun controller
%systemd_postun_with_restart %{name}-controller.service

%post api
%systemd_post %{name}-api.service

%preun api
%systemd_preun %{name}-api.service

%postun api
%systemd_postun_with_restart %{name}-api.service

%files -n python3-%{name}
%license LICENSE
%{_bindir}/%{name}-masakari-verify
%{_mandir}/man1/%{name}-masakari-verify.1*
%{python3_sitelib}/cloudmanager_avail/
%{python3_sitelib}/cloudmanager_avail-%{version}.dist-info/

%files common
%doc README.md
%dir %attr(0750,root,%{name}) %{_sysconfdir}/%{name}
%dir %{_sysconfdir}/%{name}/%{name}.conf.d
%config(noreplace) %attr(0640,root,%{name}) %{_sysconfdir}/%{name}/%{name}.conf
%{_sysusersdir}/%{name}.conf
%dir %{_datadir}/%{name}
%{_datadir}/%{name}/*.example
%{_datadir}/%{name}/*.sample

%files agent
%{_bindir}/%{name}-agent
%{_mandir}/man8/%{name}-agent.8*
%{_unitdir}/%{name}-agent.service
%{_unitdir}/%{name}-gate.service
%{_unitdir}/%{name}-libvirt.*
%{_udevrulesdir}/60-%{name}-agent.rules
%{completions}/%{name}-agent
%dir %attr(0700,%{name}-agent,%{name}) %{_sharedstatedir}/%{name}-agent

%files controller
%{_bindir}/%{name}
%{_bindir}/%{name}-controller
%{_datadir}/%{name}/alerts.yml
%{_datadir}/%{name}/dashboard.json
%{_datadir}/%{name}/scenarios/
%{_mandir}/man1/%{name}.1*
%{_mandir}/man8/%{name}-controller.8*
%{_unitdir}/%{name}-controller.service
%{completions}/%{name}
%{completions}/%{name}-controller
%dir %attr(0700,%{name},%{name}) %{_sharedstatedir}/%{name}

%files api
%{_bindir}/%{name}-api
%{_mandir}/man8/%{name}-api.8*
%{_unitdir}/%{name}-api.service
%{completions}/%{name}-api

%files client

%files dashboard
%{enabled}/_60_availability.py

%files notifications

%changelog
* Sat Dec 26 2026 The cloudmanager-avail developers - 0.1.0-1
- Package for EL10.
