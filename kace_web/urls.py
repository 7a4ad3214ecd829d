from django.urls import include, path

urlpatterns = [
    path("api/", include("kace_web.api.urls")),
    path("v1/", include("kace_web.serving")),
    path("", include("kace_web.pages.urls")),
]

handler400 = "kace_web.refusals.bad_request"
handler403 = "kace_web.refusals.forbidden"
handler404 = "kace_web.refusals.not_found"
handler500 = "kace_web.refusals.server_error"
