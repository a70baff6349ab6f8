"""A misspelt extra spec is refused, or else is found by an audit."""

from cloud_sandbox.tour import stage

_SET = 'openstack flavor set tour-flavor --property hww:cpu_policy=dedicated'
_SHOW = 'openstack flavor show tour-flavor -f value -c properties'


def chapter(tour: stage.Stage) -> None:
    tour.afterwards('openstack flavor delete tour-flavor')
    tour.quietly('openstack flavor create tour-flavor')

    tour.say(
        'Stock Nova stores a misspelt namespace, and ignores it at every '
        'boot. Here --validation becomes ?validation=strict.'
    )
    refusal = tour.refused(f'{_SET} --validation strict')
    tour.check("'hw:cpu_policy'" in refusal, 'the refusal names the fix')
    tour.check('hww' not in tour.quietly(_SHOW), 'nothing is stored')

    tour.say(
        'This cloud checks values even for a client that asks for nothing.'
    )
    refusal = tour.refused(
        'openstack flavor set tour-flavor --property hw:mem_page_size=1G'
    )
    tour.check("'1GB'" in refusal, 'the unit is put right')

    tour.say('An operator who means it can turn the check off.')
    tour.run(f'{_SET} --validation off')
    tour.check('hww:cpu_policy' in tour.run(_SHOW), 'the spec is stored')

    tour.say('An audit finds it later, in the cloud or in a file.')
    audit = tour.refused('openstack flavor validate tour-flavor')
    tour.check('hww:cpu_policy' in audit, 'the audit fails, and says why')
