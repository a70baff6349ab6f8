"""What the check of one feature found, and the result that reports it."""

import dataclasses

from oslo_upgradecheck import upgradecheck

from outfitter import upstream


@dataclasses.dataclass
class Verdict:
    service: upstream.Contract
    #: Whether any part of the feature is enabled on this host.
    is_wanted: bool
    #: Problems that stop a service, or leave something unprotected.
    failures: list[str] = dataclasses.field(default_factory=list)
    #: Problems that leave the feature incomplete.
    warnings: list[str] = dataclasses.field(default_factory=list)
    #: What an operator may want to know, though nothing is wrong.
    notes: list[str] = dataclasses.field(default_factory=list)

    def result(self) -> upgradecheck.Result:
        failures, warnings = list(self.failures), list(self.warnings)
        try:
            self.service.check_release()
        except upstream.UnsupportedService as exc:
            if self.service.installed:
                (failures if self.is_wanted else warnings).append(str(exc))
            elif self.is_wanted:
                name = self.service.distribution
                warnings.append(
                    f'This Python environment has no {name}. Install '
                    f"Outfitter in {name}'s environment, and run the check "
                    f'from there.'
                )
        code, state = upgradecheck.Code.SUCCESS, 'On.'
        if failures:
            code, state = upgradecheck.Code.FAILURE, 'Half enabled.'
        elif warnings:
            code, state = upgradecheck.Code.WARNING, 'Half enabled.'
        sentences = [state if self.is_wanted else 'Off.']
        sentences += dict.fromkeys([*failures, *warnings, *self.notes])
        return upgradecheck.Result(code, ' '.join(sentences))
