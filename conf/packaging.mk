# Installing and packaging, included by the Makefile. docs/deployment.md describes the targets.

PREFIX        ?= /usr/local
SYSCONFDIR    ?= /etc
BINDIR        ?= $(PREFIX)/bin
MANDIR        ?= $(PREFIX)/share/man
DOCDIR        ?= $(PREFIX)/share/doc/mcring
DATADIR       ?= $(PREFIX)/share/mcring
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
UNITDIR       ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR   ?= $(PREFIX)/lib/sysusers.d
INSTALL       ?= install

DEB_PACKAGES    := $(BUILD_PACKAGES) build-essential debhelper
UNIT_PACKAGES   := $(BUILD_PACKAGES) binutils man-db systemd docker-compose python3-yaml
DEPLOY_PACKAGES := $(DEB_PACKAGES) $(UNIT_PACKAGES) lintian mmdebstrap systemd-container buildah git \
                   memcached dnsmasq-base iproute2 procps

# ---- Hardening. `make HARDEN=no` leaves it out, and flags of the user's own come later and win.

# Fortified calls need the optimizer, and hide from the sanitizers.
optimized = $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS))))
fortify   = $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS))$(findstring -fsanitize,$(CFLAGS)),,$(optimized))

ifneq ($(HARDEN),no)
HARDENING_CFLAGS  = -fPIE -fstack-protector-strong $(if $(fortify),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
HARDENING_LDFLAGS = -pie -Wl,-z,relro,-z,now
endif

# ---- Installing

NAMES     := $(notdir $(PROGRAMS))
UNITS     := $(notdir $(wildcard systemd/mcring.*))
PAGES     := $(wildcard README.md docs/*.md)
PICTURES  := $(wildcard docs/*.svg docs/*.png)
DATA      := $(wildcard conf/monitoring/*)
CONF_FILE  = $(DESTDIR)$(SYSCONFDIR)/mcring/mcring.yml

# The manual pages come from running --help. A cross build names the folder of a native one here.
NATIVE_BUILD ?= $(BUILD)

# Units and manual pages are written for /usr and /etc. $(call relocate,COMMAND,FILE) installs a command's output.
relocate = text=$$($(1)) && printf '%s\n' "$$text" | \
           sed -e 's|/usr/bin/|$(BINDIR)/|' -e 's|/etc/mcring/|$(SYSCONFDIR)/mcring/|' \
               -e 's|/usr/share/doc/mcring|$(DOCDIR)|' >"$(DESTDIR)$(2)" && chmod 644 "$(DESTDIR)$(2)"
page     = docs/man/render.sh docs/man/$(1).1.in $(NATIVE_BUILD)/$(1)

# The docs' links are written for the source tree, and the installed pages all share one folder.
relink = sed -e 's|](docs/|](|g' -e 's|](\.\./README|](README|g' \
             -e "s|](\.\./conf/monitoring/|]($$(realpath -ms --relative-to='$(DOCDIR)' '$(DATADIR)')/|g"

FOLDERS = $(BINDIR) $(MANDIR)/man1 $(DOCDIR) $(DATADIR) $(COMPLETIONDIR) $(UNITDIR) $(SYSUSERSDIR)

install: all
	umask 022 && mkdir -p $(FOLDERS:%="$(DESTDIR)%")
	$(INSTALL) -m 755 $(PROGRAMS) "$(DESTDIR)$(BINDIR)"
	$(INSTALL) -m 644 $(PAGES) $(PICTURES) "$(DESTDIR)$(DOCDIR)"
	cd "$(DESTDIR)$(DOCDIR)" && $(relink) --in-place $(notdir $(PAGES))
	$(INSTALL) -m 644 $(DATA) "$(DESTDIR)$(DATADIR)"
	$(INSTALL) -m 644 systemd/sysusers.conf "$(DESTDIR)$(SYSUSERSDIR)/mcring.conf"
	for name in $(NAMES); do $(INSTALL) -m 644 conf/mcring.bash "$(DESTDIR)$(COMPLETIONDIR)/$$name" || exit; done
	for name in $(NAMES); do $(call relocate,$(call page,$$name),$(MANDIR)/man1/$$name.1) || exit; done
	for unit in $(UNITS); do $(call relocate,cat systemd/$$unit,$(UNITDIR)/$$unit) || exit; done
	test -e "$(CONF_FILE)" || test -L "$(CONF_FILE)" || $(INSTALL) -D -m 644 conf/default.yml "$(CONF_FILE)"

# A config that has been edited stays.
uninstall:
	$(RM) $(foreach name,$(NAMES),$(foreach file,$(BINDIR)/$(name) $(MANDIR)/man1/$(name).1 $(COMPLETIONDIR)/$(name),"$(DESTDIR)$(file)"))
	$(RM) $(UNITS:%="$(DESTDIR)$(UNITDIR)/%") $(patsubst %,"$(DESTDIR)$(DOCDIR)/%",$(notdir $(PAGES) $(PICTURES)))
	$(RM) $(patsubst %,"$(DESTDIR)$(DATADIR)/%",$(notdir $(DATA))) "$(DESTDIR)$(SYSUSERSDIR)/mcring.conf"
	if cmp -s conf/default.yml "$(CONF_FILE)"; then $(RM) "$(CONF_FILE)"; fi
	rmdir "$(DESTDIR)$(DOCDIR)" "$(DESTDIR)$(DATADIR)" "$(DESTDIR)$(SYSCONFDIR)/mcring" 2>/dev/null || true

# ---- The source tarball and the Debian package

RELEASE    := mcring-$(VERSION)
DIST_FILES := $(wildcard Makefile README.md .ci .clang-* .dockerignore .gitignore conf docker docs src systemd tests)
DEB_TREE    = $(BUILD)/deb/$(RELEASE)

# Debian requires an address, and this one is reserved for mail that cannot be delivered.
DEB_MAINTAINER ?= mcring maintainers <maintainers@mcring.invalid>
DEB_REVISION   ?= 1

dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/$(RELEASE).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
	    --mode=go=rX --exclude=__pycache__ --exclude=credentials --exclude='*~' --transform='s|^|$(RELEASE)/|S' $(DIST_FILES)

comma := ,
space := $() $()

deb: dist
	$(call need,$(DEB_PACKAGES))
	$(RM) -r $(BUILD)/deb && mkdir $(BUILD)/deb
	cp $(BUILD)/$(RELEASE).tar.gz $(BUILD)/deb/mcring_$(VERSION).orig.tar.gz
	tar --extract --file $(BUILD)/$(RELEASE).tar.gz --directory $(BUILD)/deb
	cp -R conf/debian $(DEB_TREE)/debian
	sed -i -e 's|@VERSION@|$(VERSION)-$(DEB_REVISION)|' -e "s|@MAINTAINER@|$(DEB_MAINTAINER)|" \
	    -e "s|@DATE@|$$(date -R $${SOURCE_DATE_EPOCH:+-u -d @$$SOURCE_DATE_EPOCH})|" \
	    -e 's|@BUILD_DEPENDS@|$(subst $(space),$(comma) ,$(filter-out gcc libc6-dev,$(BUILD_PACKAGES)))|' \
	    $(DEB_TREE)/debian/changelog $(DEB_TREE)/debian/control
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage --no-sign
	@ls $(BUILD)/deb/*.deb

# For the image's build stage.
build-packages:
	$(call need,$(BUILD_PACKAGES))

# ---- Checks: the quick ones need no privileges, and the others boot and build whole systems

STAGES ?= package service image

test-packaging:
	$(call need,$(UNIT_PACKAGES))
	@$(MAKE) $(PARALLEL) -s all
	@tests/deploy/packaging.sh $(BUILD)

test-deploy: test-packaging
	$(call need,$(DEPLOY_PACKAGES))
	@for stage in $(STAGES); do tests/deploy/$$stage.sh $(BUILD) || exit; done

test-fresh:
	$(call need,git mmdebstrap systemd-container)
	@tests/deploy/fresh.sh $(BUILD)

.PHONY: install uninstall dist deb build-packages test-packaging test-deploy test-fresh
