"""This package gets a campaign and its files to a host.

At home, `shipment.py` chooses the files once for all hosts, and `sending.py` sends each host what it lacks. On the
host, `receiving.py` puts them in place. `campaigns.py` carries the campaign itself.
"""
