"""A run's report.html: one page that needs no other file."""

from lightrec.report.page import write_report as write_report
