# Copies the pinned browser libraries into the repository, so that users need neither Node nor a CDN.
TABLER_VERSION := 1.7.4
KATEX_VERSION := 0.19.6
CHART_VERSION := 4.6.4
AXE_VERSION := 4.14.1

.PHONY: vendor
vendor:
	npm install --no-save --no-package-lock --ignore-scripts --prefix . @tabler/core@$(TABLER_VERSION) \
		katex@$(KATEX_VERSION) chart.js@$(CHART_VERSION) axe-core@$(AXE_VERSION)
	rm -rf static/vendor tests/vendor
	mkdir -p static/vendor/tabler static/vendor/katex/fonts static/vendor/chart.js tests/vendor/axe-core
	cd node_modules/@tabler/core/dist && cp css/tabler.min.css js/tabler.min.js $(CURDIR)/static/vendor/tabler/
# Tabler's package has no licence file: its notice, then the terms of the MIT licence.
	{ sed -n 's/^\* \(Copyright.*\)/\1/p' static/vendor/tabler/tabler.min.js; echo; \
		sed -n '/^Permission/,$$p' node_modules/katex/LICENSE; } > static/vendor/tabler/LICENSE
	cp node_modules/katex/LICENSE node_modules/katex/dist/katex.min.js static/vendor/katex/
	cp node_modules/katex/dist/fonts/*.woff2 static/vendor/katex/fonts/
# Only woff2 is shipped. The version in each font's address lets browsers keep it.
	sed -E -e 's/,url\([^)]*\.(woff|ttf)\) format\("[a-z]*"\)//g' -e 's/\.woff2\)/.woff2?v=$(KATEX_VERSION))/g' \
		node_modules/katex/dist/katex.min.css > static/vendor/katex/katex.min.css
	cp node_modules/chart.js/LICENSE.md node_modules/chart.js/dist/chart.umd.min.js static/vendor/chart.js/
	cp node_modules/axe-core/LICENSE* node_modules/axe-core/axe.min.js tests/vendor/axe-core/
