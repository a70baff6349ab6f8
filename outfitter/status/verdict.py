"""What a check finds of a feature, and how that is reported."""

import dataclasses

from oslo_upgradecheck import upgradecheck

from outfitter import upstream


@dataclasses.dataclass
class Verdict:
    service: upstream.Contract
    #: Whether anything on this host asks for the feature.
    is_wanted: bool
    #: What stops a service, or leaves something unprotected.
    failures: list[str] = dataclasses.field(default_factory=list)
    #: What leaves the feature incomplete.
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
                    f'This environment has no {name}. Install Outfitter in '
                    f"{name}'s, and run the check from there."
                )
        code, state = upgradecheck.Code.SUCCESS, 'On.'
        if failures:
            code, state = upgradecheck.Code.FAILURE, 'Half enabled.'
        elif warnings:
            code, state = upgradecheck.Code.WARNING, 'Half enabled.'
        sentences = [state if self.is_wanted else 'Off.']
        sentences += dict.fromkeys([*failures, *warnings, *self.notes])
        return upgradecheck.Result(code, ' '.join(sentences))
