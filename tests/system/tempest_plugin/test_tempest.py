import unittest

import openstack

from osc_plugin import baremetal
from tests import helpers


def everything():
    """Return what the cloud has, of each kind that the tests make."""
    with openstack.connect(cloud='admin') as cloud:
        traits = cloud.placement.get('/traits', microversion='1.6').json()
        kinds = (
            cloud.compute.servers(all_projects=True),
            cloud.compute.flavors(is_public=None),
            cloud.identity.projects(),
            cloud.identity.users(),
            cloud.network.networks(),
            cloud.network.ips(),
            baremetal.DeployTemplate.list(cloud.baremetal),
        )
        return {
            *((item.id, item.name) for kind in kinds for item in kind),
            *(
                trait
                for node in cloud.baremetal.nodes(details=True)
                for trait in node.traits
            ),
            *traits['traits'],
        }


class TempestTest(unittest.TestCase):
    def test_tempest_finds_the_plugin_whose_api_tests_pass_and_clean_up(self):
        before = everything()
        self.assertEqual(
            [
                'test_admins_alone_retire_devices_and_read_their_history',
                'test_each_mode_stores_and_refuses_what_it_should',
                'test_flavor_fits_until_it_requires_a_trait_of_no_host',
                'test_member_is_shown_no_host',
                'test_members_cannot_read_or_write_templates',
                'test_owner_alone_changes_tags_and_keeps_them_unique',
                'test_pages_of_the_list_have_each_device_once',
                'test_readers_see_definitions_and_admins_alone_check',
                'test_template_keeps_repeats_order_and_aliases',
                'test_what_can_never_work_is_refused',
            ],
            helpers.passed_in_tempest(r'^tempest_plugin\.tests\.api\.'),
        )
        self.assertEqual(set(), everything() - before)
