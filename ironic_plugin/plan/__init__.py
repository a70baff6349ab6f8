"""The logic of deploy plans, as plain functions that do not import Ironic."""
