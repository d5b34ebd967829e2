"""In openstack_dashboard/local/enabled, this adds the Availability pages."""

DASHBOARD = "availability"
ADD_INSTALLED_APPS = ["cloudmanager_avail.dashboard"]
