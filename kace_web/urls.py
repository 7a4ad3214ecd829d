from django.urls import include, path

urlpatterns = [
    path("api/", include("kace_web.api.urls")),
    path("v1/", include("kace_web.v1.views")),
    path("", include("kace_web.pages.urls")),
]

handler400 = "kace_web.rendering.errors.bad_request"
handler403 = "kace_web.rendering.errors.forbidden"
handler404 = "kace_web.rendering.errors.not_found"
handler500 = "kace_web.rendering.errors.server_error"
