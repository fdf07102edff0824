"""Headless Firefox from conda-forge. It needs only glibc of the machine, and reaches only loopback."""

import contextlib
import socket

from selenium import webdriver

from webhook.sandbox.binaries import get_packages
from webhook.sandbox.processes import LOOPBACK

# The Firefox package names none of the libraries that it loads. GTK brings the fonts too.
_PACKAGES = ("firefox==157.0", "geckodriver==0.37.1", "gtk3", "alsa-lib", "dbus")
# geckodriver itself switches off updates, telemetry, safe browsing and the captive portal check.
_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.connectivity-service.enabled": False,
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
}
_FONTS = "".join(
    f"<alias><family>{generic}</family><prefer><family>{name}</family></prefer></alias>"
    for generic, name in (("system-ui", "Ubuntu"), ("sans-serif", "Ubuntu"), ("monospace", "Source Code Pro"))
)


@contextlib.contextmanager
def firefox(home, *, scripts=True):
    prefix = get_packages(_PACKAGES)
    fonts = home / "fonts.conf"
    fonts.write_text(f"<fontconfig><dir>{prefix}/fonts</dir><cachedir>{home}/fonts</cachedir>{_FONTS}</fontconfig>")
    environment = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "FONTCONFIG_FILE": str(fonts),
        # It then aborts rather than connect to another host.
        "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1",
    }
    # Given a driver, Selenium downloads nothing.
    service = webdriver.FirefoxService(str(prefix / "bin/geckodriver"), env=environment, log_output=str(home / "log"))
    options = webdriver.FirefoxOptions()
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    options.add_argument("--headless")
    options.enable_bidi = True
    own = {"javascript.enabled": scripts, "security.sandbox.content.read_path_whitelist": f"{prefix}/fonts/"}
    for name, value in {**_OFFLINE, **own}.items():
        options.set_preference(name, value)
    # Whatever it still asks for goes to a proxy that refuses: this port is ours, and does not listen.
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        options.proxy = webdriver.Proxy(
            dict.fromkeys(("httpProxy", "sslProxy"), f"{LOOPBACK}:{closed.getsockname()[1]}")
        )
        with webdriver.Firefox(options, service) as browser:
            yield browser
